// Package record holds what moves through a task: messages, batches of rows, results and dead letters.
//
// A source gives Events: Messages, and the rows decoded from them. Inside the engine rows travel in a Batch, each
// with the RowOrder that fixes its position in its stream. Rows leave for a sink as Results, each with the
// ResultVersion that decides whether it replaces an earlier result. What cannot be used becomes a DeadLetter.
package record

import (
	"tidemark/internal/invariants"
	"tidemark/internal/value"
)

// Batch is a run of rows of one width, stored one after another.
type Batch struct {
	Width  int
	Values []value.Value
	Orders []RowOrder
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Orders) }

// Row is the values of row i.
func (b *Batch) Row(i int) []value.Value { return b.Values[i*b.Width : (i+1)*b.Width : (i+1)*b.Width] }

// Append adds a row, sharing what its values point to.
func (b *Batch) Append(row []value.Value, order RowOrder) {
	b.Values = append(b.Values, row...)
	b.Orders = append(b.Orders, order)
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.Values)
	invariants.Spoil(b.Values, value.Spoilt)
	invariants.Spoil(b.Orders, RowOrder{Time: value.Beginning, Offset: -1})
	b.Values, b.Orders = b.Values[:0], b.Orders[:0]
}
