package stateless

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
)

type project struct {
	*operator.Collector
	op *plan.Project
	// Functions such as SPACE make long text of a small event.
	longText  int // bytes of it in the batch
	expansion operator.Expansion
}

const (
	longTextBytes      = 4 << 10
	batchLongTextBytes = 1 << 20
)

// BuildProject builds a select list.
func BuildProject(op *plan.Project, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return []operator.Input{&project{Collector: out, op: op}}, nil
}

func (p *project) Push(rows *record.Batch) {
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if err := p.compute(p.Reading(row, order), order); err != nil {
			p.Abandon()
			p.Fail(row, order, err)
			continue
		}
		if p.Finish(*order); p.longText > batchLongTextBytes {
			p.Flush()
			p.longText = 0
		}
	}
	p.Flush()
}

func (p *project) compute(row *plan.Row, order *record.RowOrder) error {
	if p.Context.DryRun.Over || p.expansion.Bytes > operator.MaxExpandedBytes && p.expansion.Of == operator.OriginOf(order) {
		return operator.ErrTooManyBytes
	}
	for i := range p.op.Columns {
		v, err := operator.Evaluate(&p.op.Columns[i], row)
		if err != nil {
			return err
		}
		if size := len(v.Text()); size > longTextBytes && p.op.Columns[i].Column < 0 {
			p.noteLongText(size, order)
		}
		p.Put(v)
	}
	return nil
}

func (p *project) noteLongText(size int, order *record.RowOrder) {
	if p.longText += size; !p.Context.DryRun.Active {
		p.expansion.TurnTo(operator.OriginOf(order))
		p.expansion.Bytes += size
	}
}

func (*project) Stateless() {}
