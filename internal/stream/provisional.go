package stream

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
)

// maxProvisionalOverlap bounds how many provisional documents one event can change.
const maxProvisionalOverlap = 100

// CheckProvisional says why an output, whose documents are named by the id columns, cannot have
// provisional rows, or returns nil.
func CheckProvisional(p *plan.Plan, output *plan.Output, id []string) error {
	window, _ := provisionalPath(output)
	isTime := func(column string) bool { return columnIndex(output.TimeColumns, column) >= 0 }
	switch {
	case window == nil:
		return errors.New("its rows must come straight from one window, with only HAVING, WHERE and a select list in between")
	case window.Kind != plan.Hopping && window.Kind != plan.Session:
		return errors.New("only tumbling, hopping and session windows stay open; sliding and snapshot rows are final at once")
	case window.Kind == plan.Hopping && window.Size > maxProvisionalOverlap*window.Hop:
		return fmt.Errorf("each event would change %d documents, and the limit is %d: use a longer hop", window.Size/window.Hop, maxProvisionalOverlap)
	case len(p.Inputs[0].Over) > 0:
		return errors.New("it does not work with TIMESTAMP BY ... OVER")
	case !slices.ContainsFunc(id, isTime):
		return errors.New("the id must include a System.Timestamp() column, or an open window would replace the final result of the one before")
	case follows(window.Sources[0], is[*plan.Window]):
		return errors.New("the window reads another window, whose open rows it cannot see")
	}
	return nil
}

func columnIndex(columns []string, name string) int {
	return nocase.Index(columns, name)
}

// provisionalPath gives the window behind an output and the operators from there on, or nil.
func provisionalPath(output *plan.Output) (*plan.Window, []plan.Operator) {
	path := []plan.Operator{output}
	for {
		switch op := path[len(path)-1].Base().Sources[0].(type) {
		case *plan.Window:
			return op, path
		case *plan.Filter, *plan.Project:
			path = append(path, op)
		default:
			return nil, nil
		}
	}
}

// adoptProvisional notes a new operator if provisional rows start at it or pass through it.
func (e *Engine) adoptProvisional(op plan.Operator, inputs []operator.Input, state operator.Stateful) {
	r := &e.context.Provisional
	for _, out := range e.outputs {
		if out.provisional == nil {
			continue
		}
		if r.Inputs == nil {
			r.Inputs, r.Revisited = map[operator.Input]bool{}, map[plan.Operator][]operator.ResultKey{}
		}
		window, path := provisionalPath(out.op)
		if slices.Contains(path, op) {
			r.Inputs[inputs[0]] = true
		} else if op == window {
			e.provisionalWindows = append(e.provisionalWindows, state.(operator.Provisional))
			return
		}
	}
}

func (e *Engine) provisionalVersion(finality record.Finality) record.ResultVersion {
	return record.ResultVersion{AsOf: min(e.Watermark(), e.frontier, e.ceiling), Finality: finality, Revision: e.round}
}

// EmitProvisional gives provisional rows for the groups that changed since the last call, and retracts those
// that no longer hold.
func (e *Engine) EmitProvisional() {
	r := &e.context.Provisional
	r.Active, r.EndBatch = true, e.retractStale
	e.round++
	for _, window := range e.provisionalWindows {
		window.EmitProvisional()
	}
	r.Active = false
	e.retractStale()
}

func (e *Engine) retractStale() {
	r := &e.context.Provisional
	for _, out := range e.outputs {
		if out.provisional != nil {
			window, _ := provisionalPath(out.op)
			out.provisional.retractStale(r.Revisited[window])
		}
	}
	clear(r.Revisited)
}
