package runner

import (
	"slices"

	"tidemark/internal/twin"
	"tidemark/internal/value"
)

// check compares what Redis holds with the twin's answer.
func (s *simulation) check() {
	data := s.redis.data
	for _, task := range data.tasks {
		s.tellTwinOfQuiet(task.journal)
	}
	want := s.scenario.Expect(s.log, s.rules, value.Never)
	var documents []string
	for _, doc := range data.documents {
		if doc.standing.Finality != value.Retracted {
			documents = append(documents, doc.row)
		}
		if doc.standing.Finality == value.Provisional {
			s.complain("a provisional document is left: %s", doc.row)
		}
	}
	s.compare("documents", want, documents)
	if s.spec.Outputs[0].Appends {
		s.compare("appended rows", want, data.appended)
	}
	for key, doc := range data.latest {
		if !slices.Contains(want, doc.row) {
			s.complain("the latest document of %s is no result: %s", key, doc.row)
		}
	}
	var letters []string
	for _, letter := range data.letters {
		letters = append(letters, string(letter.Payload))
	}
	s.compare("dead letters", s.scenario.Dropped(s.log, s.rules), letters)
}

func (s *simulation) compare(what string, want, got []string) {
	if difference := twin.Difference(want, slices.Sorted(slices.Values(got))); difference != "" {
		s.complain("%s: %s", what, difference)
	}
}

// tellTwinOfQuiet notes each quiet advance in a journal on the event that followed it.
func (s *simulation) tellTwinOfQuiet(journal [][]byte) {
	next := map[value.Lane]int64{}
	for _, entry := range journal {
		for _, taken := range loadSteps(&value.Decoder{Bytes: entry}) {
			if taken.kind == readStep {
				next[taken.lane] = taken.offset
			}
			i := slices.IndexFunc(s.log, func(e *twin.Event) bool { return e.Lane == taken.lane && e.Offset >= next[e.Lane] })
			if taken.kind == quietStep && i >= 0 {
				s.log[i].Quiet = append(s.log[i].Quiet, taken.at)
			}
		}
	}
}
