package task

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/revision"
	"tidemark/internal/value"
)

func (s *revisionSimulation) check() {
	if standing, _ := s.standing(); standing != len(s.revisions) {
		s.complain("revision %d stands in the end", standing)
		return
	}
	s.tellOracleOfQuiet()
	written := make([][]string, len(s.revisions))
	rows := s.redis.data.appended[0]
	for _, doc := range s.redis.data.documents {
		if doc.version.Finality == record.Provisional {
			s.complain("a provisional document is left: %s", doc.row)
		} else if doc.version.Finality != record.Retracted && !s.spec.Outputs[0].Appends {
			rows = append(rows, doc.row)
		}
	}
	for _, row := range rows {
		number, _ := strconv.Atoi(row[:1])
		written[number-1] = append(written[number-1], row[1:])
	}
	if len(written[0]) > 0 && len(written[0]) < len(rows) {
		s.faults["both revisions wrote"]++
	}
	old, next := s.revisions[0], s.revisions[1]
	if s.sameQuery {
		s.compare("rows", s.expect(old), slices.Concat(written...))
	} else {
		s.checkCut(old, next, written[0], written[1])
	}
	if old.scenario.Inputs == next.scenario.Inputs {
		var letters []string
		for _, letter := range s.redis.data.letters {
			letters = append(letters, string(letter.Payload))
		}
		s.compare("dead letters", old.scenario.Dropped(s.log, s.rules), letters)
	}
}

func (s *revisionSimulation) expect(r *simRevision) []string {
	log := slices.DeleteFunc(slices.Clone(s.log), func(e *oracle.Event) bool { return e.Partition.Input >= r.scenario.Inputs })
	return r.scenario.Expect(log, s.rules, value.Never)
}

// tellOracleOfQuiet notes each quiet advance in the journals on the first event that came after it.
func (s *revisionSimulation) tellOracleOfQuiet() {
	for _, task := range s.redis.data.tasks {
		for _, entry := range task.journal {
			for _, o := range loadOps(&value.Decoder{Bytes: entry}) {
				records := s.kafka.records[o.partition]
				i := slices.IndexFunc(records, func(r fakeRecord) bool { return value.TimeOf(r.visible) > o.at })
				if o.kind == quietOp && i >= 0 {
					e := s.log[slices.IndexFunc(s.log, func(e *oracle.Event) bool { return e.Partition == o.partition && e.Offset == records[i].Offset })]
					e.Quiet = append(e.Quiet, o.at)
				}
			}
		}
	}
}

// span is the first and last time of some rows of one key.
type span struct{ first, last value.Time }

func spansByKey(rows []string) map[string]span {
	spans := map[string]span{}
	for _, row := range rows {
		var columns []any
		_ = json.Unmarshal([]byte(row), &columns) // the oracle's own JSON
		at, _ := value.ParseTime(columns[0].(string))
		key := columns[1].(string)
		if had, found := spans[key]; found {
			spans[key] = span{min(had.first, at), max(had.last, at)}
		} else {
			spans[key] = span{at, at}
		}
	}
	return spans
}

func idOfRow(row string) string {
	return strings.Join(strings.SplitN(strings.TrimSuffix(row, "]"), ",", 4)[:3], ",")
}

// checkCut looks, for each key, for a time before which the old query's rows were written, and from which the new one's were.
// It takes no hint from the stored cut.
func (s *revisionSimulation) checkCut(old, next *simRevision, oldRows, nextRows []string) {
	unwritten := func(r *simRevision, rows []string) []string {
		left := s.expect(r)
		for _, row := range rows {
			if i := slices.Index(left, row); i < 0 {
				s.complain("revision %d wrote a row that is not its query's, or wrote it twice: %s", r.spec.Revision, row)
			} else {
				left = slices.Delete(left, i, i+1)
			}
		}
		return left
	}
	oldLeft, nextLeft := unwritten(old, oldRows), unwritten(next, nextRows)
	oldOutput, nextOutput := old.plan.Outputs[0], next.plan.Outputs[0]
	if revision.Stateless(oldOutput) && !old.spec.Outputs[0].Appends {
		return // such rows are cut by offset, which the runs with one query check
	}
	// Single events that have the time of the cut may fall on either side of it, and are told apart by their ids.
	tie := value.Time(0)
	if !revision.Combines(oldOutput) {
		tie = value.Tick
	}
	inOrder := func(problem string, earlier, later []string, tie value.Time) {
		before, after := spansByKey(earlier), spansByKey(later)
		for _, key := range slices.Sorted(maps.Keys(before)) {
			if a, found := after[key]; found && before[key].last >= a.first+tie {
				s.complain("key %s: %s: %s is not before %s", key, problem, before[key].last, a.first)
			}
		}
	}
	inOrder("the old revision skipped a row", oldRows, oldLeft, value.Tick)
	inOrder("the new revision skipped a row", nextLeft, nextRows, value.Tick)
	if revision.Combines(nextOutput) {
		inOrder("a gap", nextLeft, oldLeft, 0)
	} else {
		inOrder("a gap", nextLeft, oldLeft, tie)
	}
	// Tasks with no state are not brought to one time, so a new window may end before the last row of one of them.
	if !revision.Stateless(oldOutput) || !revision.Combines(nextOutput) {
		inOrder("a repeat", oldRows, nextRows, tie)
	}
	if tie > 0 && !revision.Combines(nextOutput) && old.scenario.Name != "union" && next.scenario.Name != "union" {
		for _, pair := range [][2][]string{{oldRows, nextRows}, {oldLeft, nextLeft}} {
			for _, row := range pair[0] {
				if slices.ContainsFunc(pair[1], func(other string) bool { return idOfRow(other) == idOfRow(row) }) {
					s.complain("both revisions wrote event %s, or neither did", idOfRow(row))
				}
			}
		}
	}
}
