package task

import (
	"slices"
	"sort"

	"tidemark/internal/record"
	"tidemark/internal/sink"
)

// A row that an output rejects under on_error: drop must become one dead letter however often it is replayed,
// so the letter needs a position that replay repeats. The row's own position will not do: replay gives the same
// rows in each op, but sessions that end together, or the branches of a UNION, may come in another order.
//
// So an op's rejected rows are gathered, sorted by row order, and numbered from the position of the op's first
// row. Say that an op gives rows 40 to 43 as c, a, d, b, and that b and c are rejected. Their letters are
// 40 (b) and 41 (c). If replay gives a, b, c, d, they are 40 and 41 again, and the dead letters skip them.

// rejectedRows holds what one output has rejected since the last flush.
type rejectedRows struct {
	ops   []opRejections
	count int
}

type opRejections struct {
	first   uint64 // the position of the op's first row
	trimmed int    // how many rows, first in order, were only counted
	rows    []rejectedRow
}

type rejectedRow struct {
	order  record.RowOrder
	letter record.DeadLetter
}

// beginOp notes the position at which the next op's rows start.
func (r *rejectedRows) beginOp(first uint64) {
	if len(r.ops) == 0 || r.ops[len(r.ops)-1].first != first {
		r.ops = append(r.ops, opRejections{first: first})
	}
}

// forgetBefore drops the leading ops that end before a position and had no row rejected.
func (r *rejectedRows) forgetBefore(position uint64) {
	for len(r.ops) > 1 && r.ops[1].first <= position && len(r.ops[0].rows) == 0 {
		r.ops = r.ops[1:]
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
		op := &r.ops[sort.Search(len(r.ops), func(i int) bool { return r.ops[i].first > position })-1]
		letter := record.DeadLetter{Reason: record.Conversion, Detail: rejection.Reason, Origin: output, Partition: -1, Payload: rowJSON(results, row)}
		letter.Cut(record.MaxPayloadBytes)
		letter.Payload = slices.Clone(letter.Payload) // or it would hold on to what was cut
		op.rows = append(op.rows, rejectedRow{results.Rows.Orders[row], letter})
		if r.count++; len(op.rows) >= 2*sink.MaxDeadLetters {
			op.sortAndTrim()
		}
	}
	return r.count - before
}

// sortAndTrim keeps the last rows in order, as many as the dead letters would.
func (s *opRejections) sortAndTrim() {
	slices.SortFunc(s.rows, func(a, b rejectedRow) int { return a.order.Compare(&b.order) })
	excess := max(len(s.rows)-sink.MaxDeadLetters, 0)
	s.rows, s.trimmed = slices.Delete(s.rows, 0, excess), s.trimmed+excess
}

// take gives each op's letters to store, in order. All the rows of those ops must have been written or rejected.
func (r *rejectedRows) take(store func(first uint64, letters []record.DeadLetter) error) error {
	ops := r.ops
	*r = rejectedRows{}
	for _, op := range ops {
		if len(op.rows) == 0 {
			continue
		}
		op.sortAndTrim()
		letters := make([]record.DeadLetter, len(op.rows))
		for i, row := range op.rows {
			letters[i] = row.letter
		}
		if err := store(op.first+uint64(op.trimmed), letters); err != nil {
			return err
		}
	}
	return nil
}
