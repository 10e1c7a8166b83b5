package task

import (
	"slices"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// check compares what Redis holds with the oracle's answer.
func (s *simulation) check() {
	for _, task := range s.redis.data.tasks {
		s.tellOracleOfJournal(task.journal)
	}
	letters := s.scenario.Dropped(s.log, s.rules)
	for output, scenario := range []oracle.Scenario{s.scenario, s.second}[:len(s.spec.Outputs)] {
		var written []string
		for _, row := range scenario.Expect(s.log, s.rules, value.Never) {
			if s.spec.Outputs[output].DropOnError && s.unwritable(row) {
				letters = append(letters, rejectionReason(output, row))
			} else {
				written = append(written, row)
			}
		}
		s.checkOutput(output, written)
	}
	var got []string
	for _, letter := range s.redis.data.letters {
		if letter.Reason == record.Conversion {
			got = append(got, letter.Detail)
		} else {
			got = append(got, string(letter.Payload))
		}
	}
	slices.Sort(letters)
	s.compare("dead letters", letters, got)
}

func (s *simulation) checkOutput(output int, want []string) {
	data := s.redis.data
	var documents []string
	for key, doc := range data.documents {
		if key.output == output && !doc.version.Deletes() {
			documents = append(documents, doc.row)
		}
		if doc.version.Finality == record.Provisional {
			s.complain("a provisional document is left: %s", doc.row)
		}
	}
	s.compare("documents", want, documents)
	if s.spec.Outputs[output].RowID != nil {
		if s.spec.Outputs[output].Appends {
			s.compare("the topic", want, s.compacted(data.appended[output]))
		}
		return
	}
	if s.spec.Outputs[output].Appends {
		s.compare("appended rows", want, data.appended[output])
	}
	for key, doc := range data.latest {
		if key.output == output && !slices.Contains(want, doc.row) {
			s.complain("the latest document of %s is no result: %s", key.id, doc.row)
		}
	}
}

func (s *simulation) compare(what string, want, got []string) {
	if difference := oracle.Difference(want, slices.Sorted(slices.Values(got))); difference != "" {
		s.complain("%s: %s", what, difference)
	}
}

// tellOracleOfJournal notes on each event the quiet advances just before it, and the reference data that it met.
func (s *simulation) tellOracleOfJournal(journal [][]byte) {
	next, colours := map[record.InputPartition]int64{}, 0
	for _, entry := range journal {
		for _, taken := range loadOps(&value.Decoder{Bytes: entry}) {
			unread := func(e *oracle.Event) bool { return e.Partition == taken.partition && e.Offset >= next[e.Partition] }
			switch taken.kind {
			case referenceOp:
				colours = len(taken.versions[0].Digest)
			case readOp:
				for _, e := range s.log {
					if unread(e) && e.Offset < taken.offset {
						e.Colours = colours
					}
				}
				next[taken.partition] = taken.offset
			case quietOp:
				if i := slices.IndexFunc(s.log, unread); i >= 0 {
					s.log[i].Quiet = append(s.log[i].Quiet, taken.at)
				}
				if s.kafka.stalled(taken.partition, taken.at.Go()) {
					s.complain("time moved past %v at %s, while it held records that were not yet replicated", taken.partition, taken.at)
				}
			}
		}
	}
}
