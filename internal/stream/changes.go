package stream

import (
	"bytes"
	"cmp"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// changeSet turns the rows and retractions that take effect at one time into at most one write for each document.
// The watermark says when a time is complete, so the writes do not depend on batching, and the time is their version.
//
// Say that documents are named by rank, and that at 10:05 item b overtakes item a:
//
//	retract (1, a)   retract (2, b)   add (1, b)   add (2, a)
//
// Each document has a row added, so both are rewritten and no reader finds one missing. Had a left the top instead,
// document 2 would have only a retraction, and be deleted. A row that is both added and retracted writes nothing.
type changeSet struct {
	output  *output
	changes []change
	sorted  []*change
	mixed   bool // some row is a change
	key     operator.Key
	encoded value.Encoder

	idColumns []int // among the output's present columns; -1 for one that it lacks
}

type change struct {
	names []string
	row   []value.Value
	order record.RowOrder
	// The document's id, and the row if it had to be encoded, are these bytes of changeSet.encoded.
	id, values span
	nameless   bool // a column of the id is NULL
}

type span struct{ start, end int }

// add takes rows in order of time, and keeps them until flush.
func (s *changeSet) add(names []string, row []value.Value, order *record.RowOrder) {
	if order.IsForgotten() {
		return
	}
	if len(s.changes) > 0 && s.changes[0].order.Time != order.Time {
		s.flush()
	}
	s.changes, s.mixed = append(s.changes, change{names: names, row: row, order: *order}), s.mixed || order.IsChange()
}

func (s *changeSet) flush() {
	for i := range s.changes {
		s.sorted = append(s.sorted, &s.changes[i])
	}
	if s.mixed {
		s.writeEachDocument()
	} else {
		slices.SortFunc(s.sorted, func(a, b *change) int { return a.order.Compare(&b.order) })
		for _, c := range s.sorted {
			s.output.take(c.names, c.row, &c.order)
		}
	}
	clear(s.changes)
	if s.changes, s.sorted, s.mixed = s.changes[:0], s.sorted[:0], false; cap(s.changes) > fewItems {
		s.changes, s.sorted, s.encoded.Bytes = nil, nil, nil
	}
}

func (s *changeSet) bytesOf(at span) []byte { return s.encoded.Bytes[at.start:at.end] }

func (s *changeSet) writeEachDocument() {
	for _, name := range s.output.options.RowID[len(s.idColumns):] {
		s.idColumns = append(s.idColumns, positionOf(s.output.op.Columns, name))
	}
	s.encoded.Bytes = s.encoded.Bytes[:0]
	for i, c := range s.sorted {
		if i > 0 && s.sharesID(c, s.sorted[i-1]) {
			c.id, c.nameless = s.sorted[i-1].id, s.sorted[i-1].nameless
		} else {
			s.encodeID(c)
		}
	}
	compare := func(a, b *change) int {
		if a.id == b.id {
			return 0
		}
		return bytes.Compare(s.bytesOf(a.id), s.bytesOf(b.id))
	}
	slices.SortFunc(s.sorted, compare)
	for rest := s.sorted; len(rest) > 0; {
		n := 1
		for n < len(rest) && compare(rest[0], rest[n]) == 0 {
			n++
		}
		s.write(rest[:n])
		rest = rest[n:]
	}
}

func (s *changeSet) encodeID(c *change) {
	s.key.Reset()
	present := s.hasPresentColumns(c)
	for i, name := range s.output.options.RowID {
		if present && s.idColumns[i] >= 0 {
			s.key.Add(1, c.row[s.idColumns[i]])
		} else {
			s.key.Add(1, columnNamed(c.names, c.row, name))
		}
	}
	c.id.start, c.nameless = len(s.encoded.Bytes), s.key.HasNull
	s.encoded.Bytes = append(s.encoded.Bytes, s.key.Bytes...)
	c.id.end = len(s.encoded.Bytes)
}

// hasPresentColumns is false of a row that was saved before the select list was edited, and of one with no fixed columns.
func (s *changeSet) hasPresentColumns(c *change) bool {
	return len(c.names) > 0 && len(c.names) == len(s.output.op.Columns) && &c.names[0] == &s.output.op.Columns[0]
}

func positionOf(names []string, name string) int {
	if column := slices.Index(names, name); column >= 0 {
		return column
	}
	return columnIndex(names, name)
}

func columnNamed(names []string, row []value.Value, name string) value.Value {
	if names == nil {
		return row[0].At(name)
	}
	if column := positionOf(names, name); column >= 0 {
		return row[column]
	}
	return value.Null
}

// sharesID reports whether two rows plainly have one id, as a retraction and the row that replaces it usually do.
func (s *changeSet) sharesID(a, b *change) bool {
	if !s.hasPresentColumns(a) || !s.hasPresentColumns(b) {
		return false
	}
	for _, column := range s.idColumns {
		if column >= 0 && !a.row[column].SharesMemory(b.row[column]) {
			return false
		}
	}
	return true
}

// groupCopies brings together the copies of each row among a document's changes, and reports whether there may be any.
func (s *changeSet) groupCopies(changes []*change) bool {
	if len(changes) == 1 || len(changes) == 2 && plainlyDiffer(changes[0].row, changes[1].row) {
		return false
	}
	for _, c := range changes {
		c.values.start = len(s.encoded.Bytes)
		s.output.encodeRow(&s.encoded, c.row, &c.order)
		c.values.end = len(s.encoded.Bytes)
	}
	slices.SortFunc(changes, func(a, b *change) int {
		if order := bytes.Compare(s.bytesOf(a.values), s.bytesOf(b.values)); order != 0 {
			return order
		}
		return comparePlain(&a.order, &b.order)
	})
	return true
}

// plainlyDiffer does not look into records and arrays.
func plainlyDiffer(a, b []value.Value) bool {
	for i := range min(len(a), len(b)) {
		if a[i].SharesMemory(b[i]) {
			continue
		}
		if kind := a[i].Kind(); kind != value.KindRecord && kind != value.KindArray && (kind != value.KindText || a[i].Text() != b[i].Text()) {
			return true
		}
	}
	return false
}

func comparePlain(a, b *record.RowOrder) int {
	p, q := a.Plain(), b.Plain()
	return p.Compare(&q)
}

// write gives a document the latest row that was added to it, or else deletes it if one was retracted.
func (s *changeSet) write(changes []*change) {
	var added, retracted *change
	for copies := s.groupCopies(changes); len(changes) > 0; {
		n, count := 0, 0
		for ; n == 0 || copies && n < len(changes) && bytes.Equal(s.bytesOf(changes[0].values), s.bytesOf(changes[n].values)); n++ {
			if count++; changes[n].order.IsRetraction() {
				count -= 2
			}
		}
		if count > 0 {
			added = later(added, changes[n-1])
		} else if count < 0 {
			retracted = later(retracted, changes[n-1])
		}
		changes = changes[n:]
	}
	// A row with no id was rejected when it was added, so there is nothing to delete.
	if added == nil && (retracted == nil || retracted.nameless) {
		return
	}
	shown := cmp.Or(added, retracted)
	order := shown.order
	if retracted != nil {
		// The write must outrank the row that it takes away, even if that has the later timestamp.
		order = order.Plain()
		order.Time, order.Moved = max(order.Time, retracted.order.Timestamp()), 0
		if order = order.AddedAt(shown.order.Time); added == nil {
			order = order.RetractedAt(order.Time)
		}
	} else if order.IsChange() {
		order = order.AddedAt(order.Time)
	}
	s.output.take(shown.names, shown.row, &order)
}

func later(a, b *change) *change {
	if a != nil && comparePlain(&a.order, &b.order) > 0 {
		return a
	}
	return b
}

// encodeRow writes what a retraction shares with the row that it withdraws.
func (o *output) encodeRow(to *value.Encoder, row []value.Value, order *record.RowOrder) {
	if to.Row(row); !o.updates.Running {
		to.Time(order.Timestamp())
	}
}
