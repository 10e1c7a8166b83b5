package stream

import "tidemark/internal/stream/container"

// Sizes are those of the memory in use, spare capacity included. An operator finds its own by walking its
// state, which costs the events nothing, and measured keeps that from happening often.

// measurement is the last walk of the state.
type measurement struct {
	bytes []int // of each operator
	items int
	rows  uint64
}

// measured gives the size of each operator's state. It walks a large state again only once the number of its
// items has changed by a sixteenth, or enough rows have come to pay for the walk.
func (e *Engine) measured() []int {
	last, items, rows := &e.measurement, e.items(), uint64(0)
	for i := range e.stats.Operators {
		rows += e.stats.Operators[i].Rows
	}
	if items > fewItems && 16*max(items-last.items, last.items-items) < items && rows-last.rows < 4*uint64(items) {
		return last.bytes
	}
	*last = measurement{make([]int, len(e.stats.Operators)), items, rows}
	if e.substreams != nil {
		e.substreams.addSizes(last.bytes)
	} else {
		e.graph.addSizes(last.bytes)
	}
	if e.shuffleWriter != nil {
		e.shuffleWriter.AddSizes(last.bytes)
	}
	for _, out := range e.outputs {
		if out.provisional != nil {
			last.bytes[out.operatorIndex] += out.provisional.size()
		}
	}
	return last.bytes
}

// items counts the keys, groups and rows in the state.
func (e *Engine) items() (items int) {
	if e.substreams != nil {
		return len(e.substreams.byKey)
	}
	for _, held := range e.graph.stateful {
		items += held.Items()
	}
	for _, buffer := range e.graph.buffers {
		items += buffer.sorter.Items()
	}
	return items
}

func (g *graph) addSizes(operators []int) {
	for _, held := range g.stateful {
		operators[held.index] += held.Size()
	}
	for _, buffer := range g.buffers {
		operators[buffer.output.operatorIndex] += buffer.sorter.Size()
	}
}

// addSizes charges the input with the graphs themselves, which are most of it when each holds little.
func (s *substreams) addSizes(operators []int) {
	operators[0] += container.MapBytes(s.byKey, 0) + container.SliceBytes(s.alarms.Entries)
	if s.spilled != nil {
		operators[0] += s.spilled.Size()
	}
	indexes := s.engine.statefulOperators()
	for _, sub := range s.byKey {
		operators[0] += container.ObjectBytes(sub) + container.Allocated(len(sub.key)) + container.SliceBytes(sub.newest)
		if g := sub.graph; g != nil {
			g.addSizes(operators)
			operators[0] += g.wiringBytes()
			continue
		}
		operators[0] += container.Allocated(len(sub.packed))
		for n, index := range indexes {
			operators[0], operators[index] = operators[0]-len(sub.blob(1+n)), operators[index]+len(sub.blob(1+n))
		}
	}
}
