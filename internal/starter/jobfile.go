package starter

import (
	"fmt"
	"regexp"
	"strings"

	"tidemark/internal/job"
	"tidemark/internal/nocase"
)

// draft is a job file in the making.
type draft struct {
	Options
	time, key, measure *field // each may be nil
	timeForm           timeForm
	kafka, ordering    string // those blocks
}

const calmOrdering = "event_ordering:\n  out_of_order: 5s\n  late_arrival: 1m\n  action: adjust\n"

var notInJobName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// JobName names the job that reads a topic.
func JobName(topic string) string {
	return fmt.Sprintf("%.128s", notInJobName.ReplaceAllString(topic, "-"))
}

// head is the part of the file that says where events come from.
func (d *draft) head() string {
	input := fmt.Sprintf("topic: %q, format: %q", d.Topic, d.Format)
	if d.Registry != "" {
		input += ", schema_registry: " + registrySetting(d.Registry)
	}
	return fmt.Sprintf(`# yaml-language-server: $schema=%s
# The name is also the Kafka consumer group's. Instances with one name share the work.
name: %q
kafka:
%sredis: {url: "${REDIS_URL:-redis://localhost:6379}"}
# Where the first run begins: earliest, now, or a time.
start: earliest

inputs:
  events: {%s}
`, job.SchemaFile, JobName(d.Topic), d.kafka, input)
}

// sampling is a job that passes each event on whole.
func (d *draft) sampling() string {
	return d.head() + "outputs: {sample: {stdout: {}}}\nquery: SELECT * INTO sample FROM events\n"
}

func (d *draft) text() string {
	var columns, groups, id []string
	var timestamp, where, ordering string
	if d.key != nil {
		alias := d.key.name()
		if nocase.Contains([]string{"windowEnd", "n", "mean"}, alias) || strings.HasPrefix(alias, "_") {
			alias = "key"
		}
		columns, groups, id = []string{fmt.Sprintf("%s AS [%s]", d.key.sql(), alias)}, []string{d.key.sql()}, []string{fmt.Sprintf("%q", alias)}
		where = fmt.Sprintf("  WHERE %s IS NOT NULL\n", d.key.sql())
	}
	columns = append(columns, "System.Timestamp() AS windowEnd", "COUNT(*) AS n")
	if d.measure != nil {
		columns = append(columns, fmt.Sprintf("AVG(%s) AS mean", d.measure.sql()))
	}
	if d.time != nil {
		timestamp = " TIMESTAMP BY " + d.timeSQL()
		ordering = "\n# Every result waits out_of_order for stragglers, or late_arrival while a partition is quiet.\n" +
			"# `processor advise` compares other settings.\n" + d.ordering
	}
	return fmt.Sprintf(`%s%s
# Each result is a Redis hash, whose key is the prefix and the id columns.
outputs:
  stats:
    redis: {prefix: %q, id: [%s], ttl: 24h}

query: |
  SELECT %s
  INTO stats FROM events%s
%s  GROUP BY %s
`, d.head(), ordering, JobName(d.Topic)+"-stats", strings.Join(append(id, "windowEnd"), ", "), strings.Join(columns, ", "),
		timestamp, where, strings.Join(append(groups, "TumblingWindow(minute, 1)"), ", "))
}

func (d *draft) timeSQL() string {
	if d.timeForm.unit == "" {
		return d.time.sql()
	}
	return fmt.Sprintf("DATEADD(%s, %s, '1970-01-01T00:00:00Z')", d.timeForm.unit, d.time.sql())
}
