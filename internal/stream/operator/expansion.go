package operator

import (
	"fmt"
	"slices"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// The most that one operator may make of one message. A small message can ask for a great deal: three nested
// APPLYs over 1,000 elements give a billion rows, and an array beside a long text repeats the text in each row.
const (
	maxExpandedRows  = 4_000_000
	MaxExpandedBytes = 64 << 20
)

const (
	ValueBytes = int(unsafe.Sizeof(value.Value{}))
	OrderBytes = int(unsafe.Sizeof(record.RowOrder{}))
)

var (
	errTooManyRows  = fmt.Errorf("the message expands to over %d rows, which is the limit", maxExpandedRows)
	ErrTooManyBytes = fmt.Errorf("the message expands to over %d MiB of rows, which is the limit", MaxExpandedBytes>>20)
)

// cost is what a message's rows come to. Only the bytes that some operator would keep or write count.
type cost struct{ rows, Bytes int }

func (c cost) excess() error {
	switch {
	case c.rows > maxExpandedRows:
		return errTooManyRows
	case c.Bytes > MaxExpandedBytes:
		return ErrTooManyBytes
	}
	return nil
}

// Origin names the message behind a row, or a window's row itself.
type Origin struct {
	Offset    int64
	Partition uint32
	Window    value.Time
}

// OriginOf finds the origin of a row.
func OriginOf(order *record.RowOrder) Origin {
	if order.Arrival == 0 {
		return Origin{order.Offset, order.Partition, order.Time}
	}
	return Origin{Offset: order.Offset, Partition: order.Partition}
}

// Expansion is an operator's account of the message whose rows it is reading.
type Expansion struct {
	Of    Origin
	bound float64 // on its bytes, from a quick look
	cost
}

// TurnTo starts a new account if the message is another one.
func (x *Expansion) TurnTo(message Origin) {
	if x.Of != message {
		*x = Expansion{Of: message}
	}
}

// Admit reports whether the rows that expand would give are within the limits, and if not, makes the message's
// one dead letter. Bound is at least their bytes. Where that is too much, a dry run finds the true cost, since
// most of it is usually in columns that the next operator drops.
func (x *Expansion) Admit(o *Collector, row []value.Value, order *record.RowOrder, bound float64, expand func()) bool {
	if x.TurnTo(OriginOf(order)); x.excess() != nil {
		return false
	}
	if x.bound += bound; x.bound <= MaxExpandedBytes {
		return true
	}
	o.Flush()
	run := &o.Context.DryRun
	*run = dryRun{Active: true, cost: x.cost}
	expand()
	o.Flush()
	x.cost, *run = run.cost, dryRun{}
	err := x.excess()
	if err != nil {
		o.Fail(row, order, err)
	}
	return err == nil
}

// dryRun is the state of the engine while rows pass through the stateless operators only to be measured.
type dryRun struct {
	Active bool
	Over   bool // a limit is passed, so the operators may stop early
	cost
}

// Count adds rows that an APPLY or a join makes, whether or not a filter then drops them.
func (run *dryRun) Count(rows int) {
	run.rows += rows
	run.Over = run.excess() != nil
}

// keptBytes is the most that an Input keeps of a row.
func keptBytes(target Input, row []value.Value, order *record.RowOrder) int {
	if folding, ok := target.(Folding); ok {
		return folding.KeptBytes(row, order)
	}
	return RowSize(row)
}

func (run *dryRun) push(targets []Input, rows *record.Batch) {
	for _, target := range targets {
		if _, passes := target.(Stateless); passes && !run.Over {
			target.Push(rows)
			continue
		}
		for i := 0; i < rows.Len() && run.Bytes <= MaxExpandedBytes; i++ {
			run.Bytes += keptBytes(target, rows.Row(i), &rows.Orders[i])
		}
	}
	run.Over = run.excess() != nil
}

// FeedsSorter reports whether an operator's rows wait in a sorter until the watermark has passed them.
func (o *Collector) FeedsSorter() bool {
	return slices.ContainsFunc(o.Targets, func(target Input) bool {
		switch target := target.(type) {
		case Stateless:
			return target.collector().FeedsSorter()
		case Sorting:
			return target.Sorts()
		}
		return false
	})
}
