package stream

import (
	"maps"
	"slices"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A key's graph takes about ten times the memory of the state in it. So once the graphs outgrow the budget, they are
// packed: replaced by their saved state, and built again when the key next has work. A packed graph is a blob for its
// output buffers, empty if they are, and then one with a segment for each stateful operator.

// maxPackedBytes is the size past which a graph is mostly state, so that packing it would cost much and save little.
const maxPackedBytes = 16 << 10

// packer decides when to pack.
type packer struct {
	account *operator.Account // nil if there is no budget
	active  bool
	opened  []*substream // since the last packing, while active

	graphBytes             int // the mean of a sample
	sampledAt, sinceSample int // keys, and calls
	partitions             int // how many there were when the packed graphs were asked what is due

	writers   []state.Writer
	scratch   value.Encoder
	noBuffers []byte // the saved form of empty output buffers
}

func newPacker(e *Engine) packer {
	if e.config.Spill == nil {
		return packer{}
	}
	return packer{account: (&operator.Budget{Limit: e.config.Spill.Limit}).Open("")}
}

// graphOf gives a key's graph, which stays unpacked until the next packIfOver.
func (s *substreams) graphOf(sub *substream) *graph {
	if sub.graph == nil {
		sub.graph, sub.packed = s.peek(sub), ""
		s.noteOpened(sub)
	}
	return sub.graph
}

func (s *substreams) noteOpened(sub *substream) {
	if s.packer.active {
		s.packer.opened = append(s.packer.opened, sub)
	}
}

// peek gives a key's graph, or a copy if it is packed.
func (s *substreams) peek(sub *substream) *graph {
	if sub.graph != nil {
		return sub.graph
	}
	g, packed := newGraph(s.engine), value.Decoder{Bytes: value.UnsafeBytes(sub.packed)}
	if buffers := packed.Blob(); len(buffers) > 0 {
		loadByOutput(decoderOf(buffers), g.buffers)
	}
	for _, held := range g.stateful {
		parts := held.op.Base().State.Parts
		r := state.NewReader([]state.Segment{{Bytes: packed.Blob()}}, state.InOrder(len(parts)), nil)
		if held.Load(r); r.Err() != nil {
			panic("stream: an operator cannot load what it saved")
		}
	}
	return g
}

// blob gives the nth blob of a packed graph.
func (sub *substream) blob(n int) []byte {
	packed := value.Decoder{Bytes: value.UnsafeBytes(sub.packed)}
	for range n {
		packed.Blob()
	}
	return packed.Blob()
}

func (s *substreams) pack(sub *substream) {
	g, p := sub.graph, &s.packer
	if g == nil || g.stateBytes() > maxPackedBytes {
		return
	}
	sub.packedDue = s.due(sub)
	var buffers state.Encoder
	if slices.ContainsFunc(g.buffers, func(b *outputBuffer) bool { return b.sorter.Items() > 0 }) {
		saveByOutput(&buffers, g.buffers)
	}
	p.scratch.Bytes = p.scratch.Bytes[:0]
	p.scratch.Blob(buffers.Bytes)
	for n, held := range g.stateful {
		if n == len(p.writers) {
			p.writers = append(p.writers, nil)
		}
		p.writers[n] = p.writers[n].Routed(1, len(held.op.Base().State.Parts), nil)
		held.Save(p.writers[n])
		buffers.Bytes = p.writers[n][0].AppendSegment(buffers.Bytes[:0])
		p.scratch.Blob(buffers.Bytes)
	}
	sub.graph, sub.packed = nil, string(p.scratch.Bytes)
}

// packIfOver must come between calls to graphs.
func (s *substreams) packIfOver() {
	p, keys := &s.packer, len(s.byKey)
	if p.account == nil {
		return
	}
	if p.sinceSample++; !p.active && (keys > 2*p.sampledAt || p.sinceSample > 1<<12) {
		s.sampleGraphs()
	}
	if !p.active {
		if !p.account.Hold(keys * p.graphBytes) {
			return
		}
		var empty state.Encoder
		saveByOutput(&empty, newGraph(s.engine).buffers)
		p.active, p.opened, p.noBuffers = true, slices.Collect(maps.Values(s.byKey)), empty.Bytes
	}
	p.account.Hold(len(p.opened) * p.graphBytes)
	switch room := p.account.Share() / 2; {
	case keys*p.graphBytes < room:
		p.active, p.opened = false, nil
	case len(p.opened)*p.graphBytes > room:
		for _, sub := range p.opened {
			s.pack(sub)
		}
		p.opened = nil
	}
}

// packSometimes is packIfOver for the nth turn of a loop over keys.
func (s *substreams) packSometimes(n int) {
	if n%256 == 255 {
		s.packIfOver()
	}
}

func (s *substreams) sampleGraphs() {
	const sample = 16
	p, total, n := &s.packer, 0, 0
	for _, sub := range s.byKey {
		g := s.peek(sub)
		if total, n = total+g.wiringBytes()+min(g.stateBytes(), maxPackedBytes), n+1; n == sample {
			break
		}
	}
	p.graphBytes, p.sampledAt, p.sinceSample = total/max(n, 1), len(s.byKey), 0
}

// refreshDues asks the packed graphs again once a partition is added, since that delays what their sorters let out.
func (s *substreams) refreshDues() {
	if s.packer.partitions == len(s.engine.partitions) {
		return
	}
	s.packer.partitions = len(s.engine.partitions)
	for _, sub := range s.byKey {
		if sub.graph == nil {
			s.graphOf(sub)
			s.pack(sub)
		}
	}
}

func (g *graph) stateBytes() (size int) {
	for _, held := range g.stateful {
		size += held.Size()
	}
	for _, buffer := range g.buffers {
		size += buffer.sorter.Size()
	}
	return size
}

func (g *graph) wiringBytes() int {
	size := container.ObjectBytes(g) + container.SliceBytes(g.stateful)
	for _, entry := range g.entries {
		size += entry.WiringBytes()
	}
	return size
}
