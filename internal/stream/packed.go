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

// largeGraphBytes is the size past which a graph is mostly state, so that packing it costs much and saves little.
const largeGraphBytes = 16 << 10

// packer decides when to pack.
type packer struct {
	budget               *operator.Budget // nil if there is none; the keys' operators never see it
	account, diskAccount *operator.Account
	noDisk, active       bool
	opened               []*substream // those with a graph, while active

	packedBytes int // of the packed keys
	largeBytes  int // of the large graphs that the last packing left open
	walked      walkedGraphs
	partitions  int // how many there were when the packed graphs were asked what is due

	writers   []state.Writer
	scratch   value.Encoder
	noBuffers []byte // the saved form of empty output buffers
}

// walkedGraphs is what the last walk of the open graphs found.
type walkedGraphs struct {
	graphs, bytes    int
	perGraph, perRow int // what one more of each adds
	rows             int // since then
}

// absentDisk is a Spill that may have no disk. Its Limit then has no bound, but keys can be packed all the same.
type absentDisk interface {
	Unusable() error
	Allowance(held int) int
}

func newPacker(e *Engine) packer {
	if e.config.Spill == nil {
		return packer{}
	}
	step := e.config.Plan.Inputs[0].Base().Name
	if stateful := e.statefulOperators(); len(stateful) > 0 {
		step = e.config.Plan.Operators[stateful[0]].Base().Name
	}
	budget := &operator.Budget{Disk: e.config.Spill, Limit: e.config.Spill.Limit}
	disk, noDisk := e.config.Spill.(absentDisk)
	if noDisk = noDisk && disk.Unusable() != nil; noDisk {
		budget.Limit = disk.Allowance
	}
	return packer{budget: budget, noDisk: noDisk, account: budget.Open(step), diskAccount: budget.Open(step)}
}

// graphOf gives a key's graph, which stays unpacked until the next packIfOver.
func (s *substreams) graphOf(sub *substream) *graph {
	if sub.graph == nil {
		s.packer.packedBytes -= sub.bytes()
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
	p.packedBytes += sub.bytes()
}

// bytes is the size of a key without its graph, with its share of byKey and the alarms.
func (sub *substream) bytes() int {
	const listed = 56
	return listed + container.ObjectBytes(sub) + container.Allocated(len(sub.key)) + container.SliceBytes(sub.newest) + container.Allocated(len(sub.packed))
}

// packIfOver must come between calls to graphs. Afterwards, a key may be on disk, and must be looked up again.
func (s *substreams) packIfOver() {
	p := &s.packer
	if p.account == nil {
		return
	}
	open := s.openBytes()
	if !p.active {
		if !p.account.Hold(open) {
			return
		}
		var empty state.Encoder
		saveByOutput(&empty, newGraph(s.engine).buffers)
		p.active, p.opened, p.noBuffers = true, slices.Collect(maps.Values(s.byKey)), empty.Bytes
	}
	room := p.account.Share() / 2
	if s.spilled == nil && len(s.byKey)*p.walked.perGraph < room && open < room {
		for _, sub := range s.byKey {
			s.graphOf(sub)
		}
		p.active, p.opened, p.packedBytes, p.largeBytes = false, nil, 0, 0
		return
	}
	if open-p.largeBytes > room {
		s.packOpened()
		open = p.largeBytes
	}
	s.spillIfOver(open)
}

// packOpened leaves open as many large graphs as there is room for, and always one: a hot key would be unpacked at once.
func (s *substreams) packOpened() {
	p := &s.packer
	opened := p.opened
	p.opened, p.largeBytes = nil, 0
	for _, sub := range opened {
		if sub.graph == nil {
			continue
		}
		if size := sub.graph.stateBytes(); sub.graph.touched || size > largeGraphBytes && p.largeBytes <= p.account.Share() {
			p.opened, p.largeBytes = append(p.opened, sub), p.largeBytes+size
		} else {
			s.pack(sub)
		}
	}
	p.walked.graphs, p.walked.bytes, p.walked.rows = len(p.opened), p.largeBytes, 0
}

// openBytes estimates the size of the open graphs. It walks them only when they may have doubled, or when enough
// rows have come to pay for it.
func (s *substreams) openBytes() int {
	p, w, graphs := &s.packer, &s.packer.walked, len(s.byKey)
	if p.active {
		graphs = len(p.opened)
	}
	byCount := max(w.bytes+(graphs-w.graphs)*w.perGraph, 0)
	if size := byCount + w.rows*w.perRow; graphs == 0 || w.perGraph > 0 && size <= 2*w.bytes && w.rows <= 128*max(graphs, 16) {
		return size
	}
	open := maps.Values(s.byKey)
	if p.active {
		p.opened = slices.DeleteFunc(p.opened, func(sub *substream) bool { return sub.graph == nil })
		open = slices.Values(p.opened)
	}
	next, small := walkedGraphs{perGraph: w.perGraph}, 0
	for sub := range open {
		size := sub.bytes() + sub.graph.wiringBytes() + sub.graph.stateBytes()
		next.graphs, next.bytes, small = next.graphs+1, next.bytes+size, small+min(size, largeGraphBytes)
	}
	if next.graphs > 0 {
		next.perGraph = small / next.graphs
	}
	if w.perGraph > 0 {
		next.perRow = max((next.bytes-byCount)/max(w.rows, 1), w.perRow/2)
	}
	*w = next
	return next.bytes
}

// packSometimes is packIfOver for the nth turn of a loop over keys.
func (s *substreams) packSometimes(n int) {
	if n%256 == 255 {
		s.packIfOver()
	}
}

// refreshDues asks the packed graphs again once a partition is added, since that delays what their sorters let out.
func (s *substreams) refreshDues() {
	if s.packer.partitions == len(s.engine.partitions) {
		return
	}
	s.packer.partitions = len(s.engine.partitions)
	for _, sub := range s.byKey {
		if sub.graph == nil {
			s.packer.packedBytes -= sub.bytes()
			sub.graph = s.peek(sub)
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
