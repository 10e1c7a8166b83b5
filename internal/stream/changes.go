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
}

type change struct {
	names []string
	row   []value.Value
	order record.RowOrder
	// The document's id, and then the row, are these bytes of changeSet.encoded.
	start, idEnd, end int
	nameless          bool // a column of the id is NULL
}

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
	if s.mixed {
		s.sort()
	} else {
		for i := range s.changes {
			s.output.take(s.changes[i].names, s.changes[i].row, &s.changes[i].order)
		}
	}
	for rest := s.sorted; len(rest) > 0; {
		n := 1
		for n < len(rest) && bytes.Equal(s.id(rest[0]), s.id(rest[n])) {
			n++
		}
		s.write(rest[:n])
		rest = rest[n:]
	}
	clear(s.changes)
	if s.changes, s.sorted, s.mixed = s.changes[:0], s.sorted[:0], false; cap(s.changes) > fewItems {
		s.changes, s.sorted, s.encoded.Bytes = nil, nil, nil
	}
}

func (s *changeSet) id(c *change) []byte     { return s.encoded.Bytes[c.start:c.idEnd] }
func (s *changeSet) values(c *change) []byte { return s.encoded.Bytes[c.idEnd:c.end] }

// sort brings each document's changes together, and within them the copies of each row.
func (s *changeSet) sort() {
	s.encoded.Bytes = s.encoded.Bytes[:0]
	for i := range s.changes {
		c := &s.changes[i]
		s.key.Reset()
		for _, name := range s.output.options.RowID {
			s.key.Add(1, columnNamed(c.names, c.row, name))
		}
		c.start, c.nameless = len(s.encoded.Bytes), s.key.HasNull
		s.encoded.Bytes = append(s.encoded.Bytes, s.key.Bytes...)
		c.idEnd = len(s.encoded.Bytes)
		s.output.encodeRow(&s.encoded, c.row, &c.order)
		c.end, s.sorted = len(s.encoded.Bytes), append(s.sorted, c)
	}
	slices.SortFunc(s.sorted, func(a, b *change) int {
		if order := bytes.Compare(s.encoded.Bytes[a.start:a.end], s.encoded.Bytes[b.start:b.end]); order != 0 {
			return order
		}
		return comparePlain(&a.order, &b.order)
	})
}

func columnNamed(names []string, row []value.Value, name string) value.Value {
	if names == nil {
		return row[0].At(name)
	}
	column := slices.Index(names, name)
	if column < 0 {
		column = columnIndex(names, name)
	}
	if column < 0 {
		return value.Null
	}
	return row[column]
}

func comparePlain(a, b *record.RowOrder) int {
	p, q := a.Plain(), b.Plain()
	return p.Compare(&q)
}

// write gives a document the latest row that was added to it, or else deletes it if one was retracted.
func (s *changeSet) write(changes []*change) {
	var added, retracted *change
	for len(changes) > 0 {
		n, count := 0, 0
		for ; n == 0 || n < len(changes) && bytes.Equal(s.values(changes[0]), s.values(changes[n])); n++ {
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
