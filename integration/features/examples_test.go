package features

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tidemark/integration/testbed"
	"tidemark/internal/job"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/suite"
)

var (
	sharedName  = regexp.MustCompile(`(?m)(^name|topic|prefix|stream): `)
	lateArrival = regexp.MustCompile(`late_arrival: \w+`)
)

func TestExamplesGiveTheRowsOfTheirCases(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../configs/*/job.yaml")
	if len(paths) == 0 {
		t.Fatal("no examples", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			s := newScenario(t)
			equal(t, strings.Contains(s.succeed(nil, "check", path).Log(), "warning"), false)
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), "case.json")); err == nil {
				s.runExample(filepath.Dir(path))
			}
		})
	}
}

// runExample changes only what configs/README.md says to, and the names that tests would share.
func (s *scenario) runExample(dir string) {
	s.must(os.Remove(s.File))
	s.must(os.CopyFS(s.path("."), os.DirFS(dir)))
	text, err := job.ReadText(s.File)
	s.must(err)
	s.write("job.yaml", lateArrival.ReplaceAllString(sharedName.ReplaceAllString(text, "$1: NAME-"), "late_arrival: none"))
	example, err := job.LoadOffline(s.File)
	s.must(err)
	sample, err := suite.LoadCase(s.path("case.json"))
	s.must(err)
	maps.Copy(sample.Inputs, sample.References)
	for name, data := range sample.Inputs {
		topic := example.Inputs[name].Topic
		if reference := example.Inputs[name].Reference; reference != nil {
			if topic = reference.Topic; topic == "" {
				continue
			}
		}
		events, err := job.ReadText(data.Path)
		s.must(err)
		s.createTopic(topic)
		s.sendTo(topic, strings.Split(strings.TrimSpace(events), "\n")...)
	}
	s.runToEnd(s.serverVariables()...)
	rows, outputs := map[string][]suite.Row{}, map[string]*redissink.Options{} // by prefix, which merged hashes share
	for name, expected := range sample.Expect {
		output := example.Outputs[name].Redis
		rows[output.Prefix], outputs[output.Prefix] = append(rows[output.Prefix], expected.Rows...), output
	}
	for prefix, output := range outputs {
		if d := suite.Compare(surviving(rows[prefix], output), s.storedRows(output)); d != nil {
			s.t.Errorf("prefix %s: %s", prefix, d)
		}
	}
}

// surviving gives what Redis keeps of the rows: no nulls, and outside a stream only the last for each key.
func surviving(rows []suite.Row, output *redissink.Options) []suite.Row {
	last := map[string]suite.Row{}
	for _, row := range rows {
		var key []any
		for _, column := range slices.Concat(output.ID, output.Member) {
			key = append(key, row[column])
		}
		if earlier := last[fmt.Sprintln(key...)]; output.Merge && earlier != nil {
			maps.Copy(earlier, row)
			row = earlier
		}
		maps.DeleteFunc(row, func(_ string, v any) bool { return v == nil })
		last[fmt.Sprintln(key...)] = row
	}
	if output.Type == "stream" {
		return rows
	}
	return slices.Collect(maps.Values(last))
}

func (s *scenario) storedRows(output *redissink.Options) (rows []suite.Row) {
	for _, texts := range s.storedFields(output) {
		row := suite.Row{}
		for name, text := range texts {
			if row[name] = text; json.Unmarshal([]byte(text), new(float64)) == nil {
				row[name] = json.Number(text)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *scenario) storedFields(output *redissink.Options) (stored []fields) {
	ctx := s.t.Context()
	switch output.Type {
	case "stream":
		return s.stream(output.Prefix)
	case "hash":
		hashes, err := testbed.ReadHashes(ctx, s.Redis, output.Prefix+":")
		s.must(err)
		return slices.Collect(maps.Values(hashes.Columns()))
	}
	for _, key := range s.Redis.Keys(ctx, output.Prefix+":*").Val() {
		for _, member := range s.Redis.ZRangeWithScores(ctx, key, 0, -1).Val() {
			row := fields{output.Member[0]: fmt.Sprint(member.Member), output.Score: fmt.Sprint(member.Score)}
			for i, id := range strings.Split(key, ":")[1:] {
				row[output.ID[i]] = id
			}
			stored = append(stored, row)
		}
	}
	return stored
}
