package stream

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// maxDraftOverlap bounds how many provisional documents one event can change.
const maxDraftOverlap = 100

// CheckProvisional says why an output, whose documents are named by the id columns, cannot have
// provisional rows, or returns nil.
func CheckProvisional(p *plan.Plan, output *plan.Output, id []string) error {
	window, _ := draftPath(output)
	isTime := func(column string) bool { return columnIndex(output.TimeColumns, column) >= 0 }
	switch {
	case window == nil:
		return errors.New("its rows must come straight from one window, with only HAVING, WHERE and a select list in between")
	case window.Kind != plan.Hopping && window.Kind != plan.Session:
		return errors.New("only tumbling, hopping and session windows stay open; sliding and snapshot rows are final at once")
	case window.Kind == plan.Hopping && window.Size > maxDraftOverlap*window.Hop:
		return fmt.Errorf("each event would change %d documents, and the limit is %d: use a longer hop", window.Size/window.Hop, maxDraftOverlap)
	case len(p.Inputs[0].Over) > 0:
		return errors.New("it does not work with TIMESTAMP BY ... OVER")
	case !slices.ContainsFunc(id, isTime):
		return errors.New("the id must include a System.Timestamp() column, or an open window would replace the final result of the one before")
	case follows(window.Sources[0], func(s plan.Operator) bool { _, is := s.(*plan.Window); return is }):
		return errors.New("the window reads another window, whose open rows it cannot see")
	}
	return nil
}

func columnIndex(columns []string, name string) int {
	return slices.IndexFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}

// draftPath gives the window behind an output and the steps from there on, or nil.
func draftPath(output *plan.Output) (*plan.Window, []plan.Operator) {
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

// draftRound is the state of the engine while open windows give their running values.
type draftRound struct {
	active    bool
	revision  uint64
	ports     map[port]bool // those that lead to an output with provisional rows
	windows   []drafter
	revisited map[*plan.Window][]draftKey
}

// drafter is a window that can give the running value of the groups that changed.
type drafter interface{ draft() }

// adopt notes a new operator if provisional rows start at it or pass through it.
func (r *draftRound) adopt(e *Engine, op plan.Operator, ports []port, state holder) {
	for _, out := range e.outputs {
		if out.drafts == nil {
			continue
		}
		if r.ports == nil {
			r.ports, r.revisited = map[port]bool{}, map[*plan.Window][]draftKey{}
		}
		window, path := draftPath(out.op)
		if slices.Contains(path, op) {
			r.ports[ports[0]] = true
		} else if op == window {
			r.windows = append(r.windows, state.(drafter))
			return
		}
	}
}

func (r *draftRound) revisit(window *plan.Window, order *record.RowOrder) {
	r.revisited[window] = append(r.revisited[window], draftKey{order.Time, order.Offset})
}

func (r *draftRound) version(e *Engine, finality record.Finality) record.ResultVersion {
	return record.ResultVersion{AsOf: min(e.Watermark(), e.frontier), Finality: finality, Revision: r.revision}
}

// EmitProvisional gives provisional rows for the groups that changed since the last call, and retracts those
// that no longer hold.
func (e *Engine) EmitProvisional() {
	r := &e.draft
	r.active = true
	r.revision++
	for _, window := range r.windows {
		window.draft()
	}
	r.active = false
	for _, out := range e.outputs {
		if out.drafts != nil {
			window, _ := draftPath(out.op)
			out.drafts.retractStale(r.revisited[window])
		}
	}
	clear(r.revisited)
}

func (h *hopping) draft() {
	changed := map[string]bool{}
	for _, open := range h.ends.entries {
		groups := &open.item.groups
		for i := range groups.entries {
			entry := &groups.entries[i]
			if entry.changed && h.overlaps() {
				changed[groups.key(i)] = true
			} else if entry.changed {
				h.giveGroup(groups.key(i), entry.group, open.at)
			}
			entry.changed = false
		}
	}
	for _, k := range h.active {
		if k.changed {
			changed[k.key], k.changed = true, false
		}
	}
	if len(changed) > 0 {
		ends := slices.Sorted(maps.Keys(h.slices))
		for key := range changed {
			h.draftOverlapping(key, ends)
		}
	}
	h.flush()
}

// draftOverlapping gives every open window that holds rows of the key. Ends lists the open slices.
func (h *hopping) draftOverlapping(key string, ends []value.Time) {
	closed, hash := h.spans[key], hashKey(key)
	for end := h.due(); ; end += h.op.Hop {
		total, found := h.newGroup(), false
		if closed != nil && closed.mergeAfter(h.pool, total.cell, end-h.op.Size) {
			total.spelling, found = closed.spellings.after(end-h.op.Size), true
		}
		for len(ends) > 0 && ends[0] <= end-h.op.Size {
			ends = ends[1:]
		}
		for i := 0; i < len(ends) && ends[i] <= end; i++ {
			if entry := h.slices[ends[i]].groups.find(key, hash); entry != nil {
				h.mergeGroup(&total, entry.group)
				found = true
			}
		}
		if found {
			h.giveGroup(key, total, end)
		}
		h.pool.release(total.cell)
		if !found && len(ends) == 0 {
			return
		}
		if !found {
			end = max(end, ends[0].CeilTo(h.op.Hop, h.op.Offset)-h.op.Hop)
		}
	}
}

func (s *session) draft() {
	for _, v := range s.visitors {
		if !v.changed {
			continue
		}
		for i := range v.drafted {
			s.engine.draft.revisit(s.op, &v.drafted[i])
		}
		v.changed, v.drafted = false, v.drafted[:0]
		for bursts, running := v.bursts, v.running; len(bursts) > 0; {
			n, end, timeout := s.firstSession(bursts, running)
			var total groupList
			for i := range n {
				s.mergeGroups(&total, &bursts[i].groups)
			}
			s.giveGroups(v, &total, end)
			for _, named := range total.list {
				v.drafted = append(v.drafted, s.orderOf(named.key, end))
			}
			s.releaseGroups(&total)
			bursts, running = bursts[n:], timeout
		}
	}
	s.flush()
}
