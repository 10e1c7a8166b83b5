package task

import (
	"slices"
	"sort"

	"tidemark/internal/record"
	"tidemark/internal/sink"
)

// A row that an output rejects under on_error: drop must become one dead letter however often it is replayed,
// so the letter needs a position that replay repeats. The row's own position will not do: replay gives the same
// rows in each step, but sessions that end together, or the branches of a UNION, may come in another order.
//
// So a step's rejected rows are gathered, sorted by place, and numbered from the position of the step's first
// row. Say that a step gives rows 40 to 43 as c, a, d, b, and that b and c are rejected. Their letters are
// 40 (b) and 41 (c). If replay gives a, b, c, d, they are 40 and 41 again, and the dead letters skip them.

// rejectedRows holds what one output has rejected since the last flush.
type rejectedRows struct {
	steps []stepRejections
	count int
}

type stepRejections struct {
	first   uint64 // the position of the step's first row
	trimmed int    // how many rows, first in order, were only counted
	rows    []rejectedRow
}

type rejectedRow struct {
	order  record.RowOrder
	letter record.DeadLetter
}

// beginStep notes the position at which the next step's rows start.
func (r *rejectedRows) beginStep(first uint64) {
	if len(r.steps) == 0 || r.steps[len(r.steps)-1].first != first {
		r.steps = append(r.steps, stepRejections{first: first})
	}
}

// add gathers the rejected rows that are final, and gives their number. A provisional row leaves no letter:
// the final row will, once.
func (r *rejectedRows) add(output string, results *record.Results, rejected []sink.Rejection) int {
	before, position, row := r.count, results.First, 0
	for _, rejection := range rejected {
		for ; row < rejection.Row; row++ {
			if results.Versions[row].Finality > record.Provisional {
				position++
			}
		}
		if results.Versions[row].Finality <= record.Provisional {
			continue
		}
		step := &r.steps[sort.Search(len(r.steps), func(i int) bool { return r.steps[i].first > position })-1]
		letter := record.DeadLetter{Reason: record.Conversion, Detail: rejection.Reason, Origin: output, Partition: -1, Payload: rowJSON(results, row)}
		letter.Cut(record.MaxPayloadBytes)
		letter.Payload = slices.Clone(letter.Payload) // or it would hold on to what was cut
		step.rows = append(step.rows, rejectedRow{results.Rows.Orders[row], letter})
		if r.count++; len(step.rows) >= 2*sink.MaxDeadLetters {
			step.sortAndTrim()
		}
	}
	return r.count - before
}

// sortAndTrim keeps the last rows in order, as many as the dead letters would.
func (s *stepRejections) sortAndTrim() {
	slices.SortFunc(s.rows, func(a, b rejectedRow) int { return a.order.Compare(&b.order) })
	excess := max(len(s.rows)-sink.MaxDeadLetters, 0)
	s.rows, s.trimmed = slices.Delete(s.rows, 0, excess), s.trimmed+excess
}

// take gives each step's letters to store, in order. All the rows of those steps must have been written or rejected.
func (r *rejectedRows) take(store func(first uint64, letters []record.DeadLetter) error) error {
	steps := r.steps
	*r = rejectedRows{}
	for _, step := range steps {
		if len(step.rows) == 0 {
			continue
		}
		step.sortAndTrim()
		letters := make([]record.DeadLetter, len(step.rows))
		for i, row := range step.rows {
			letters[i] = row.letter
		}
		if err := store(step.first+uint64(step.trimmed), letters); err != nil {
			return err
		}
	}
	return nil
}

func (t *attempt) rejectedCount() (count int) {
	for i := range t.rejected {
		count += t.rejected[i].count
	}
	return count
}
