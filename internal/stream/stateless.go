package stream

import (
	"fmt"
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
}

func (p *project) push(rows *value.Batch) {
	for i := range rows.Places {
		row, place := rows.Row(i), &rows.Places[i]
		if err := p.compute(p.reading(row, place)); err != nil {
			p.abandon()
			p.fail(row, place, err)
			continue
		}
		p.finish(*place)
	}
	p.flush()
}

func (p *project) compute(row *plan.Row) error {
	for i := range p.step.Columns {
		v, err := evaluate(&p.step.Columns[i], row)
		if err != nil {
			return err
		}
		p.put(v)
	}
	return nil
}

type apply struct {
	*outlet
	step *plan.Apply
}

func (a *apply) push(rows *value.Batch) {
	for i := range rows.Places {
		row, place := rows.Row(i), &rows.Places[i]
		of, err := a.operand(a.reading(row, place))
		if err != nil {
			a.fail(row, place, err)
			continue
		}
		for n, element := range of.Elements() {
			a.give(row, place.Child(n), value.Bigint(int64(n)), element)
		}
		for n, field := range of.Fields() {
			a.give(row, place.Child(n), value.Text(field.Name), field.Value)
		}
		if a.step.Outer && len(of.Elements())+len(of.Fields()) == 0 {
			a.give(row, place.Child(0), value.Null, value.Null)
		}
	}
	a.flush()
}

func (a *apply) operand(row *plan.Row) (value.Value, error) {
	name, want := "GetArrayElements", value.KindArray
	if a.step.Record {
		name, want = "GetRecordProperties", value.KindRecord
	}
	of, err := evaluate(&a.step.Of, row)
	if err == nil && !of.IsNull() && of.Kind() != want {
		err = fmt.Errorf("%s needs a value of type %s, not the %s %.60s", name, want, of.Kind(), of)
	}
	return of, err
}

func (a *apply) give(row []value.Value, place value.Place, name, v value.Value) {
	a.put(row...)
	a.put(name, v)
	a.finish(place)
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
