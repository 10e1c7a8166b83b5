package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

type filter struct {
	*outlet
	step *plan.Filter
}

// push passes the batch on as it is when every row holds, which is the usual case.
func (f *filter) push(rows *value.Batch) {
	allKept := true
	for i := range rows.Places {
		row, place := rows.Row(i), &rows.Places[i]
		holds, err := f.step.Where.Holds(f.reading(row, place))
		if err != nil {
			f.fail(row, place, err)
		}
		switch kept := holds && err == nil; {
		case kept && !allKept:
			f.rows.Append(row, *place)
		case !kept && allKept:
			allKept = false
			f.put(rows.Values[:i*rows.Width]...)
			f.rows.Places = append(f.rows.Places, rows.Places[:i]...)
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
	step *plan.Project
	// Functions such as SPACE make long text of a small event.
	longText  int // bytes of it in the batch
	expansion expansion
}

const (
	longTextBytes      = 4 << 10
	batchLongTextBytes = 1 << 20
)

func (p *project) push(rows *value.Batch) {
	for i := range rows.Places {
		row, place := rows.Row(i), &rows.Places[i]
		if err := p.compute(p.reading(row, place), place); err != nil {
			p.abandon()
			p.fail(row, place, err)
			continue
		}
		if p.finish(*place); p.longText > batchLongTextBytes {
			p.flush()
			p.longText = 0
		}
	}
	p.flush()
}

func (p *project) compute(row *plan.Row, place *value.Place) error {
	if p.engine.dryRun.over || p.expansion.bytes > maxExpandedBytes && p.expansion.of == originOf(place) {
		return errTooManyBytes
	}
	for i := range p.step.Columns {
		v, err := evaluate(&p.step.Columns[i], row)
		if err != nil {
			return err
		}
		if size := len(v.Text()); size > longTextBytes && p.step.Columns[i].Column < 0 {
			p.noteLongText(size, place)
		}
		p.put(v)
	}
	return nil
}

func (p *project) noteLongText(size int, place *value.Place) {
	if p.longText += size; !p.engine.dryRun.active {
		p.expansion.turnTo(originOf(place))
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

func (u *unionBranch) push(rows *value.Batch) {
	for i, place := range rows.Places {
		// One event may come down several branches.
		place.Branch = place.Branch*uint64(len(u.marks)) + uint64(u.side)
		u.rows.Append(rows.Row(i), place)
	}
	u.flush()
}

func (u *unionBranch) advance(watermark value.Time) {
	u.outlet.advance(u.marks.raise(u.side, watermark))
}
