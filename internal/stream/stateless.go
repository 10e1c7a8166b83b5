package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

type filter struct {
	*outlet
	op *plan.Filter
}

// push passes the batch on as it is when every row holds, which is the usual case.
func (f *filter) push(rows *record.Batch) {
	allKept := true
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		holds, err := f.op.Where.Holds(f.reading(row, order))
		if err != nil {
			f.fail(row, order, err)
		}
		switch kept := holds && err == nil; {
		case kept && !allKept:
			f.rows.Append(row, *order)
		case !kept && allKept:
			allKept = false
			f.put(rows.Values[:i*rows.Width]...)
			f.rows.Orders = append(f.rows.Orders, rows.Orders[:i]...)
		}
	}
	if allKept {
		f.outlet.push(rows)
	} else {
		f.flush()
	}
}

type project struct {
	*outlet
	op *plan.Project
	// Functions such as SPACE make long text of a small event.
	longText  int // bytes of it in the batch
	expansion expansion
}

const (
	longTextBytes      = 4 << 10
	batchLongTextBytes = 1 << 20
)

func (p *project) push(rows *record.Batch) {
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if err := p.compute(p.reading(row, order), order); err != nil {
			p.abandon()
			p.fail(row, order, err)
			continue
		}
		if p.finish(*order); p.longText > batchLongTextBytes {
			p.flush()
			p.longText = 0
		}
	}
	p.flush()
}

func (p *project) compute(row *plan.Row, order *record.RowOrder) error {
	if p.engine.dryRun.over || p.expansion.bytes > maxExpandedBytes && p.expansion.of == originOf(order) {
		return errTooManyBytes
	}
	for i := range p.op.Columns {
		v, err := evaluate(&p.op.Columns[i], row)
		if err != nil {
			return err
		}
		if size := len(v.Text()); size > longTextBytes && p.op.Columns[i].Column < 0 {
			p.noteLongText(size, order)
		}
		p.put(v)
	}
	return nil
}

func (p *project) noteLongText(size int, order *record.RowOrder) {
	if p.longText += size; !p.engine.dryRun.active {
		p.expansion.turnTo(originOf(order))
		p.expansion.bytes += size
	}
}

// watermarks holds one watermark for each source of a step.
type watermarks []value.Time

func newWatermarks(sources int) watermarks {
	return slices.Repeat(watermarks{value.Beginning}, sources)
}

// raise sets one source's watermark and gives the lowest of all.
func (w watermarks) raise(side int, watermark value.Time) value.Time {
	w[side] = watermark
	return slices.Min(w)
}

// unionBranch is one source of a union.
type unionBranch struct {
	*outlet
	side  int
	marks watermarks // shared by the branches
}

func newUnion(out *outlet, sources int) []port {
	ports, marks := make([]port, sources), newWatermarks(sources)
	for side := range ports {
		ports[side] = &unionBranch{out, side, marks}
	}
	return ports
}

func (u *unionBranch) push(rows *record.Batch) {
	for i, order := range rows.Orders {
		// One event may come down several branches.
		order.Branch = order.Branch*uint64(len(u.marks)) + uint64(u.side)
		u.rows.Append(rows.Row(i), order)
	}
	u.flush()
}

func (u *unionBranch) advance(watermark value.Time) {
	u.outlet.advance(u.marks.raise(u.side, watermark))
}
