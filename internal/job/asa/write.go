package asa

import (
	"cmp"
	"strings"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

// JobFile writes the definition as a commented job file, and counts the TODO comments in it.
// It uses the definition up.
func (d *Definition) JobFile() (text string, todos int) {
	columns := d.completeFromQuery()
	p := &page{}
	p.comment("Imported from %s. Paths are relative to this file. Check it with: processor check FILE", d.source)
	for _, todo := range d.todos {
		p.todo("%s", todo)
	}
	p.set("name", d.Name)
	d.writeLevel(p)
	writeServers(p)
	d.writeStart(p)
	p.gap()
	p.under("inputs", func() {
		for _, input := range d.inputs {
			p.under(input.name, func() { writeInput(p, input) })
		}
	})
	p.gap()
	p.under("event_ordering", func() { d.writeOrdering(p) })
	p.gap()
	p.under("outputs", func() { d.writeOutputs(p, columns) })
	d.writeFunctions(p)
	p.gap()
	p.block("query", d.Query)
	p.gap()
	p.leftovers(d.config)
	return strings.TrimRight(p.String(), "\n") + "\n", p.todos
}

func (d *Definition) writeLevel(p *page) {
	level, stated := d.Level()
	if given := d.config.take("compatibilityLevel"); !stated && given != "" {
		p.todo("The compatibility level %s is not known here. Check the one below.", given)
	} else if !stated {
		p.comment("The definition states no compatibility level. Check that ASA ran the job at this one.")
	}
	if level.LowersNames() {
		p.comment("At this level, as in ASA, scripts and outputs see names in lower case.")
	}
	p.line("compatibility_level: %s", level)
	if locale := d.config.take("dataLocale"); locale != "" && !strings.EqualFold(locale, "en-US") {
		p.todo("The job's locale is %s. Here numbers are read and written with a decimal point, and dates as ISO 8601.", locale)
	}
}

func writeServers(p *page) {
	p.gap()
	p.under("kafka", func() {
		p.line(`brokers: "${KAFKA_BROKERS:-localhost:9092}"`)
		p.comment("For a secured cluster, add:")
		p.line("#   tls: true")
		p.line(`#   sasl: {mechanism: scram-sha-512, username: "${KAFKA_USERNAME}", password: "${KAFKA_PASSWORD}"}`)
		p.comment("To go on reading from Event Hubs, replace brokers with:")
		p.line(`#   event_hubs: "${EVENT_HUBS_CONNECTION_STRING}"`)
	})
	p.under("redis", func() { p.line(`url: "${REDIS_URL:-redis://localhost:6379}"`) })
	p.gap()
}

func (d *Definition) writeStart(p *page) {
	mode, custom := d.config.take("outputStartMode"), d.config.take("outputStartTime")
	_, isTime := value.ParseTime(custom)
	switch {
	case mentions(mode, "jobstart"):
		p.set("start", "now")
		return
	case mentions(mode, "custom") && isTime:
		p.set("start", custom)
		return
	case mode != "":
		p.todo("The job's start mode is %s. Set start to the time from which you want results; later runs resume by themselves.", mode)
	default:
		p.comment("The first run reads all that the topics hold. ASA starts from the present unless told otherwise: for that, write now.")
	}
	p.set("start", "earliest")
}

func (d *Definition) writeOrdering(p *page) {
	lateDefault := "5"
	if d.fromAPI {
		lateDefault = "-1"
	}
	outOfOrder := tolerance(d.config.take("eventsOutOfOrderMaxDelayInSeconds"), "0")
	late := tolerance(d.config.take("eventsLateArrivalMaxDelayInSeconds"), lateDefault)
	action := strings.ToLower(cmp.Or(d.config.take("eventsOutOfOrderPolicy"), "adjust"))
	// Each is tried beside two that are valid, so that one mistake does not cost the others.
	standIn := func(setting *string, fallback string, trial ...string) {
		if _, err := job.ParseOrdering(job.OrderingText{OutOfOrder: trial[0], LateArrival: trial[1], Action: trial[2]}); err != nil {
			p.todo("%s stands in for the job's %s, which is not valid: %v.", fallback, *setting, err)
			*setting = fallback
		}
	}
	standIn(&outOfOrder, "0s", outOfOrder, "5s", "adjust")
	standIn(&late, "5s", "0s", late, "adjust")
	standIn(&action, "adjust", "0s", "5s", action)
	if late == "none" {
		p.comment("As in ASA. With no late-arrival limit, a quiet partition holds results back until it has events again.")
	} else {
		p.comment("As in ASA. An event that reaches Kafka more than %s after its own time is late; to load history, write none.", late)
	}
	p.set("out_of_order", outOfOrder)
	p.set("late_arrival", late)
	p.set("action", action)
}

func tolerance(seconds, fallback string) string {
	if seconds = cmp.Or(seconds, fallback); seconds == "-1" {
		return "none"
	}
	return seconds + "s"
}

func (d *Definition) writeFunctions(p *page) {
	if len(d.Scripts) == 0 {
		return
	}
	p.gap()
	p.under("functions", func() {
		for _, script := range d.Scripts {
			p.under(script.Name, func() {
				if script.Aggregate {
					p.set("type", "aggregate")
				}
				p.set("returns", script.Returns)
				p.block("source", script.Source)
			})
		}
	})
}
