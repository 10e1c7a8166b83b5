package job

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"tidemark/internal/credential"
	"tidemark/internal/nocase"
	"tidemark/internal/objectstore"
	"tidemark/internal/plan"
	"tidemark/internal/suggest"
	"tidemark/internal/value"
)

// TriggerType says what makes a trigger fire.
type TriggerType string

// The types of trigger.
const (
	Manual   TriggerType = "manual"
	Schedule TriggerType = "schedule"
	Tumbling TriggerType = "tumbling"
	Storage  TriggerType = "storage"
	Event    TriggerType = "event"
)

// Trigger says when a job's bounded runs start. Settings of other types are zero.
type Trigger struct {
	Name          string
	Type          TriggerType
	Token         credential.Secret // for the HTTP call, which is off without one
	Concurrency   int
	Retries       int
	RetryInterval value.Time
	Delay         value.Time

	// Start is 0 for a schedule that has none, and includes a tumbling window's offset. End may be value.Never.
	Start, End value.Time

	Cron *cron.SpecSchedule // over wall-clock times written as UTC; nil if At is set
	Zone *time.Location
	At   value.Time

	Every         value.Time
	AfterPrevious bool
	DependsOn     []TriggerRef

	Storage                   *objectstore.Options // nil for a local directory
	Directory, Prefix, Suffix string
	OnCreated, OnDeleted      bool
	Input                     string // the input that a created file feeds; optional
	Poll, SteadyFor           value.Time

	Topic, When        string
	FromField, ToField string
}

// TriggerRef names a trigger of any job in the same Redis.
type TriggerRef struct{ Job, Trigger string }

// String is the reference as a job file writes it.
func (r TriggerRef) String() string { return r.Job + "/" + r.Trigger }

// Trigger finds one of the job's triggers.
func (j *Job) Trigger(name string) (Trigger, error) {
	var names []string
	for _, t := range j.Triggers {
		if strings.EqualFold(t.Name, name) {
			return t, nil
		}
		names = append(names, t.Name)
	}
	if names == nil {
		return Trigger{}, errors.New("the job has no triggers")
	}
	return Trigger{}, errors.New("the job has no such trigger (it has " + strings.Join(names, ", ") + ")" + suggest.Hint(name, names))
}

func readTriggers(n node) (triggers []Trigger) {
	for _, e := range n.entries() {
		if err := checkJobName(e.name); err != nil || len(e.name) > 64 {
			e.fail("a trigger's name may hold only letters, digits, _ and -, at most 64")
		}
		triggers = append(triggers, readTrigger(e))
	}
	return triggers
}

func readTrigger(e entry) Trigger {
	s := e.sectionOr("file")
	if file := s.get("file"); !file.absent() {
		shared, finish := readSharedTrigger(file)
		defer finish()
		if shared == nil {
			return Trigger{Name: e.name}
		}
		// The job's own settings come first, and so win.
		s.entries = append(s.entries, shared...)
	} else if e.absent() {
		e.fail("needs type")
	}
	t := Trigger{
		Name: e.name, End: value.Never,
		Type:          TriggerType(s.need("type").choice(string(Manual), string(Schedule), string(Tumbling), string(Storage), string(Event))),
		Token:         s.get("token").or("${TIDEMARK_TRIGGER_TOKEN:-}").secret(),
		Concurrency:   int(s.get("concurrency").or("1").integer(1, 50)),
		Retries:       int(s.get("retries").or("2").integer(0, 1000)),
		RetryInterval: s.get("retry_interval").or("30s").span(10*value.Millisecond, value.Day),
		Delay:         s.get("delay").span(0, maxSpan),
	}
	switch t.Type {
	case Schedule:
		t.readSchedule(s)
	case Tumbling:
		t.readTumbling(s)
	case Storage:
		t.readStorage(s)
	case Event:
		t.readEvent(s)
	case "":
		// With no type, there is no telling which keys are unknown.
		s.entries = nil
	}
	s.close()
	return t
}

// readSharedTrigger gives the settings in a trigger file. Finish passes on what was wrong with them.
func readSharedTrigger(file node) (settings []entry, finish func()) {
	path, text := file.fileText()
	doc := &document{path: path, dir: filepath.Dir(path), text: text, offline: file.doc.offline}
	if root, err := doc.root(); strings.TrimSpace(text) == "" || err == nil && !root.isBlock() {
		file.fail("expected the path of a file that holds one trigger's settings")
	} else if err != nil {
		file.fail("%v", err)
	} else {
		settings = root.section().entries
	}
	return settings, func() {
		file.doc.problems, file.doc.unset = append(file.doc.problems, doc.problems...), append(file.doc.unset, doc.unset...)
	}
}

func (t *Trigger) readTumbling(s *section) {
	t.Every = s.need("every").span(value.Second, maxSpan)
	t.Start = readTime(s.need("start"), time.UTC) + s.get("offset").span(0, maxSpan)
	t.readEnd(s, time.UTC)
	dependsOn := s.get("depends_on").essentially()
	for _, name := range dependsOn.list() {
		job, trigger, _ := strings.Cut(name, "/")
		switch {
		case strings.EqualFold(name, "previous"):
			t.AfterPrevious = true
		case checkJobName(job) == nil && checkJobName(trigger) == nil:
			t.DependsOn = append(t.DependsOn, TriggerRef{job, trigger})
		default:
			dependsOn.fail("expected previous, or JOB/TRIGGER")
		}
	}
}

func (t *Trigger) readStorage(s *section) {
	directory := s.need("directory").sectionOr("url")
	defer directory.close()
	t.Directory, t.Storage = readPlace(directory, directory.get("url"))
	if directory.isBlock() {
		directory.need("url")
	}
	t.Prefix, t.Suffix = s.get("prefix").text(), s.get("suffix").text()
	t.Input = s.get("input").essentially().text()
	t.Poll = s.get("poll").or("10s").span(value.Second, value.Day)
	t.SteadyFor = s.get("steady_for").or("10s").span(value.Second, value.Day)
	on := s.get("on").or("created").essentially()
	for _, word := range on.list() {
		change, err := choose(word, "created", "deleted")
		if err != nil {
			on.fail("%v", err)
		}
		t.OnCreated, t.OnDeleted = t.OnCreated || change == "created", t.OnDeleted || change == "deleted"
	}
	if strings.ContainsAny(t.Prefix+t.Suffix, "*?") || strings.HasPrefix(t.Prefix, "/") {
		s.fail("prefix and suffix are plain text, matched against a file's path inside the directory: write 2026/ and .csv, not /2026/ and *.csv")
	}
}

func (t *Trigger) readEvent(s *section) {
	t.Topic = s.need("topic").checked(checkTopic)
	when := s.get("when")
	if t.When = when.verbatim(); t.When != "" {
		if _, err := plan.RowCondition(t.When); err != nil {
			when.fail("%v", err)
		}
	}
	t.FromField, t.ToField = s.get("from_field").text(), s.get("to_field").text()
	if (t.FromField == "") != (t.ToField == "") {
		s.fail("a range needs both from_field and to_field")
	}
}

func feeds(triggers []Trigger, input string) bool {
	return slices.ContainsFunc(triggers, func(t Trigger) bool { return strings.EqualFold(t.Input, input) })
}

// checkTriggers checks what triggers say of the rest of the job.
func (j *Job) checkTriggers(n node) {
	streams := slices.DeleteFunc(slices.Sorted(maps.Keys(j.Inputs)), func(name string) bool { return j.Inputs[name].Reference != nil })
	for _, t := range j.Triggers {
		if t.Input != "" && !nocase.Contains(streams, t.Input) {
			n.fail("%s: input must name a stream input of the job%s", t.Name, suggest.Hint(t.Input, streams))
		}
		for _, other := range t.DependsOn {
			if other.Job != j.Name {
				continue
			}
			if own, err := j.Trigger(other.Trigger); err != nil {
				n.fail("%s: depends_on: %v", t.Name, err)
			} else if own.Name == t.Name {
				n.fail("%s: depends on itself; write previous to wait for the interval before", t.Name)
			}
		}
	}
}
