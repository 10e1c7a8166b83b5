package job

import (
	"errors"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// Load reads and checks a job file. Its error lists every problem, one a line, each with its file and line.
func Load(path string) (*Job, error) { return load(path, false) }

// LoadOffline is Load for commands that reach no server. A variable that is not set passes, and is listed in
// Unset, unless the job cannot be checked without it. Such a setting keeps its ${NAME}, or is zero.
func LoadOffline(path string) (*Job, error) { return load(path, true) }

func load(path string, offline bool) (*Job, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseJob(path, text, offline)
}

// Parse is Load for a text that would stand in the file.
func Parse(path, text string) (*Job, error) { return parseJob(path, text, false) }

func parseJob(path, text string, offline bool) (*Job, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	doc := &document{path: path, dir: filepath.Dir(absolute), text: text, offline: offline}
	root, err := doc.root()
	if err != nil {
		return nil, err
	}
	job := readJob(root)
	if err := doc.err(); err != nil {
		return nil, err
	}
	slices.Sort(doc.unset)
	job.Path, job.Unset, job.Warnings = absolute, slices.Compact(doc.unset), doc.warnings
	return job, nil
}

func readJob(root node) *Job {
	if !root.isBlock() {
		root.fail("this is not a job file: expected the keys name, kafka, redis, inputs, outputs and query")
		return nil
	}
	s := root.section()
	defer s.close()
	// As in Compose, x- keys are a place to define anchors.
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return strings.HasPrefix(e.name, "x-") })
	triggers := readTriggers(s.get("triggers"))
	job := &Job{
		Triggers:           triggers,
		Name:               s.need("name").checked(checkJobName),
		Redis:              readRedis(s.need("redis")),
		Start:              parse(s.get("start").or("earliest"), parseStart),
		Inputs:             readInputs(s.need("inputs"), triggers),
		Ordering:           readOrdering(s.get("event_ordering")),
		Functions:          readFunctions(s.get("functions")),
		CompatibilityLevel: parse(s.get("compatibility_level").essentially(), plan.ParseCompatibilityLevel),
		CheckpointInterval: s.get("checkpoint_interval").or("10s").duration(10*value.Millisecond, value.Day),
		Memory:             parse(s.get("memory"), parseMemory),
		State:              readState(s.get("state")),
		Repartition:        int(s.get("repartition").essentially().integer(0, 1024)),
		Revision:           int(s.get("revision").or("1").integer(1, math.MaxInt32)),
		AllowIncomplete:    s.get("on_short_log").choice("refuse", "incomplete") == "incomplete",
	}
	if cluster := readKafka(s.need("kafka")); cluster != nil {
		job.Kafka = *cluster
	}
	job.Outputs = readOutputs(s.need("outputs"), job.Inputs)
	job.keepOutputsOutOfPatterns()
	job.readWindows(s.get("windows"))
	job.readQuery(s)
	job.checkTriggers(s.get("triggers"))
	return job
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)

func checkJobName(name string) error {
	if !jobName.MatchString(name) {
		return errors.New("may hold only letters, digits, _ and -, at most 128: it names Kafka groups and Redis keys")
	}
	return nil
}

func parseStart(text string) (Start, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return Start{Time: value.Beginning}, nil
	case "now":
		return Start{Now: true}, nil
	}
	at, ok := value.ParseTime(text)
	if !ok {
		return Start{}, errors.New("expected earliest, now, or a time with the year first, such as 2026-01-31T08:00:00Z")
	}
	return Start{Time: at}, nil
}

func parseMemory(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(text)
	// The library skips commas, which would make 1,5GB ten times too much.
	if err != nil || strings.Contains(text, ",") || bytes < 1000 || bytes > math.MaxInt64 {
		return 0, errors.New("expected a size with a unit, such as 512MB or 1.5GiB")
	}
	return int64(bytes), nil
}

func (j *Job) readWindows(n node) {
	s := n.section()
	defer s.close()
	j.WindowsIncludeStart = s.get("include").choice("start", "end") == "start"
	if zone := parse(s.get("time_zone"), parseZone); zone != nil && zone != time.UTC {
		j.WindowsTimeZone = zone.String()
	}
}

func (j *Job) readQuery(s *section) {
	inline, file := s.get("query"), s.get("query_file")
	switch {
	case !file.absent():
		s.refuse("cannot stand beside query_file", "query")
		j.QueryFile, j.Query = file.fileText()
	case inline.absent():
		s.missing = append(s.missing, "query")
	default:
		j.Query, j.QueryFile, j.QueryLine = inline.verbatim(), s.doc.path, inline.yaml.Line
		style := inline.yaml.Style
		if style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
			j.QueryLine--
		}
		j.QueryIndent = s.doc.indentOf(j.Query, j.QueryLine)
		if (style == 0 || style == yaml.FoldedStyle) && strings.Contains(" "+j.Query, " --") {
			inline.fail("write `query: |`; otherwise YAML joins the lines, and a -- comment swallows those after it")
		}
	}
}

// PlanOptions tells the planner about the job, for a run over Kafka.
func (j *Job) PlanOptions() plan.Options {
	options := plan.Options{
		File:          j.QueryFile,
		FirstLine:     j.QueryLine + 1,
		Indent:        j.QueryIndent,
		Outputs:       slices.Sorted(maps.Keys(j.Outputs)),
		Tables:        j.tableOptions(),
		Scripts:       j.Functions,
		Broker:        true,
		IncludesStart: j.WindowsIncludeStart,
		TimeZone:      j.WindowsTimeZone,
		Repartition:   j.Repartition,
		Retain:        j.State.Retain,

		CompatibilityLevel: j.CompatibilityLevel,
	}
	for name, output := range j.Outputs {
		if output.WhenEmpty == "" {
			continue
		}
		if options.WhenEmpty == nil {
			options.WhenEmpty = map[string]plan.WhenEmpty{}
		}
		options.WhenEmpty[name] = output.WhenEmpty
	}
	for _, name := range slices.Sorted(maps.Keys(j.Inputs)) {
		input := j.Inputs[name]
		if input.Reference != nil {
			options.References = append(options.References, name)
			continue
		}
		stream := plan.InputOptions{Name: name, Topic: input.Topic, Topics: input.Topics, PartitionKey: input.PartitionKey}
		if input.Deduplicate != nil {
			stream.DeduplicateBy, stream.DeduplicateWithin = input.Deduplicate.By, input.Deduplicate.Within
		}
		options.Inputs = append(options.Inputs, stream)
	}
	return options
}
