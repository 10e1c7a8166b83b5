package stream

import (
	"fmt"
	"slices"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// The most that one step may make of one message. A small message can ask for a great deal: three nested
// APPLYs over 1,000 elements give a billion rows, and an array beside a long text repeats the text in each row.
const (
	maxExpandedRows  = 4_000_000
	maxExpandedBytes = 64 << 20
)

const (
	valueBytes = int(unsafe.Sizeof(value.Value{}))
	placeBytes = int(unsafe.Sizeof(record.RowOrder{}))
)

var (
	errTooManyRows  = fmt.Errorf("the message expands to over %d rows, which is the limit", maxExpandedRows)
	errTooManyBytes = fmt.Errorf("the message expands to over %d MiB of rows, which is the limit", maxExpandedBytes>>20)
)

// cost is what a message's rows come to. Only the bytes that some step would keep or write count.
type cost struct{ rows, bytes int }

func (c cost) excess() error {
	switch {
	case c.rows > maxExpandedRows:
		return errTooManyRows
	case c.bytes > maxExpandedBytes:
		return errTooManyBytes
	}
	return nil
}

// origin names the message behind a row, or a window's row itself.
type origin struct {
	offset    int64
	partition uint32
	window    value.Time
}

func originOf(order *record.RowOrder) origin {
	if order.Arrival == 0 {
		return origin{order.Offset, order.Partition, order.Time}
	}
	return origin{offset: order.Offset, partition: order.Partition}
}

// expansion is a step's account of the message whose rows it is reading.
type expansion struct {
	of    origin
	bound float64 // on its bytes, from a quick look
	cost
}

func (x *expansion) turnTo(message origin) {
	if x.of != message {
		*x = expansion{of: message}
	}
}

// admit reports whether the rows that expand would give are within the limits, and if not, makes the message's
// one dead letter. Bound is at least their bytes. Where that is too much, a dry run finds the true cost, since
// most of it is usually in columns that the next step drops.
func (x *expansion) admit(o *outlet, row []value.Value, order *record.RowOrder, bound float64, expand func()) bool {
	if x.turnTo(originOf(order)); x.excess() != nil {
		return false
	}
	if x.bound += bound; x.bound <= maxExpandedBytes {
		return true
	}
	o.flush()
	run := &o.engine.dryRun
	*run = dryRun{active: true, cost: x.cost}
	expand()
	o.flush()
	x.cost, *run = run.cost, dryRun{}
	err := x.excess()
	if err != nil {
		o.fail(row, order, err)
	}
	return err == nil
}

// dryRun is the state of the engine while rows pass through the stateless steps only to be measured.
type dryRun struct {
	active bool
	over   bool // a limit is passed, so the steps may stop early
	cost
}

// count adds rows that an APPLY or a join makes, whether or not a filter then drops them.
func (run *dryRun) count(rows int) {
	run.rows += rows
	run.over = run.excess() != nil
}

// stateless is a port that hands rows on and keeps none.
type stateless interface{ next() *outlet }

func (f *filter) next() *outlet        { return f.outlet }
func (p *project) next() *outlet       { return p.outlet }
func (a *apply) next() *outlet         { return a.outlet }
func (u *unionBranch) next() *outlet   { return u.outlet }
func (j *referenceJoin) next() *outlet { return j.outlet }

func (run *dryRun) push(targets []port, rows *record.Batch) {
	for _, target := range targets {
		if _, passes := target.(stateless); passes && !run.over {
			target.push(rows)
			continue
		}
		for i := 0; i < rows.Len() && run.bytes <= maxExpandedBytes; i++ {
			run.bytes += keptBytes(target, rows.Row(i), &rows.Orders[i])
		}
	}
	run.over = run.excess() != nil
}

// keptBytes is the most that a port keeps of a row.
func keptBytes(target port, row []value.Value, order *record.RowOrder) int {
	switch target := target.(type) {
	case *hopping:
		return target.keptBytes(row, order)
	case *session:
		return target.keptBytes(row, order)
	case *shuffle:
		if target.partials != nil {
			return target.partials.keptBytes(row, order)
		}
	case *keySampler:
		return 0
	}
	return rowSize(row)
}

// keptBytes counts a row's key, and its arguments to the aggregates that grow.
func (g *grouping) keptBytes(row []value.Value, order *record.RowOrder) int {
	if !g.read(row, order, 0) {
		return 0
	}
	size := len(g.key.Bytes)
	for i := range g.pool.aggregates {
		if a := &g.pool.aggregates[i]; a.growing != nil {
			size += value.Array(a.args(0)).ContentSize()
		}
	}
	return size
}

// feedsSorter reports whether a step's rows wait in a sorter until the watermark has passed them.
func (o *outlet) feedsSorter() bool {
	return slices.ContainsFunc(o.targets, func(target port) bool {
		switch target := target.(type) {
		case stateless:
			return target.next().feedsSorter()
		case *gate:
			return target.output.options.Ordered
		case orderedPort:
			return true
		}
		return false
	})
}
