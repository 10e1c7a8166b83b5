package plan

import (
	"fmt"
	"slices"
)

func statefulNodes(live []*node) []*node {
	return slices.DeleteFunc(slices.Clone(live), func(n *node) bool { return n.state == nil })
}

func inputsOf(live []*node) (inputs []*input) {
	for _, n := range live {
		if in, ok := n.op.(*input); ok {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// keyedBy reports whether one of a stateful node's keys is, on every side, what keyOf gives for the rows' input.
func (b *builder) keyedBy(n *node, keyOf func(*input) *term) bool { return b.keyIndex(n, keyOf) >= 0 }

// keyIndex gives the position of that key, or -1.
func (b *builder) keyIndex(n *node, keyOf func(*input) *term) int {
	var isKey func(*node, *term) bool
	isKey = func(n *node, t *term) bool {
		if in, ok := n.op.(*input); ok {
			return t.same(keyOf(in))
		}
		return b.upstream(n, t, isKey)
	}
	return slices.IndexFunc(indexes(len(n.state.keys[0])), func(k int) bool {
		for side, source := range n.sources {
			if !isKey(source, n.state.keys[side][k]) {
				return false
			}
		}
		return true
	})
}

func (in *input) partitionID() *term { return in.rows.metadata[PartitionID] }

func (in *input) partitionKey() *term {
	if in.PartitionKey == "" {
		return nil
	}
	return in.field(in.PartitionKey)
}

// checkSubstreams enforces the limits of TIMESTAMP BY ... OVER. Each key has a clock of its own, so no operator may mix keys.
func (b *builder) checkSubstreams(live []*node) {
	inputs := inputsOf(live)
	at := slices.IndexFunc(inputs, func(in *input) bool { return len(in.over) > 0 })
	if at < 0 {
		return
	}
	model := inputs[at]
	for _, in := range inputs {
		if len(in.over) != len(model.over) {
			b.text.Refuse(model.over[0].span, "every input needs TIMESTAMP BY ... OVER with as many keys as this one, and %s has %d", in.Name, len(in.over))
		}
	}
	for _, n := range statefulNodes(live) {
		for i, key := range model.over {
			// Queries leave PartitionId out of OVER (PARTITION BY ...), since ASA runs each partition alone there too.
			implied := key.same(model.partitionID()) && !retimes(n)
			if !implied && !b.keyedBy(n, func(in *input) *term { return in.over[i] }) {
				b.text.Refuse(n.span, "with TIMESTAMP BY ... OVER each %s has its own clock, so %s must be keyed by it too", b.text.Quote(key.span), n.state.what)
			}
		}
	}
}

// chooseShape decides how the plan is split into tasks.
func (b *builder) chooseShape(live []*node) {
	p, stateful := b.plan, statefulNodes(live)
	p.Stateful = len(stateful) > 0
	var mixing *node // the first operator that needs rows from several partitions
	b.trustedKeys = map[*node]int{}
	for _, n := range slices.Backward(stateful) {
		if b.keyedBy(n, (*input).partitionID) {
			continue
		}
		if key := b.keyIndex(n, (*input).partitionKey); key >= 0 {
			b.trustedKeys[n] = key
		} else {
			mixing = n
		}
	}
	switch {
	case b.options.OneTask:
		p.ShapeReason = "this run is a single task"
	case !p.Stateful:
		p.Shape, p.ShapeReason = Partitioned, "no step keeps state"
	case mixing == nil && len(b.trustedKeys) > 0:
		p.Shape, p.KeyTrusted, p.ShapeReason = Partitioned, true, "every step that keeps state is keyed by the declared partition_key or by PartitionId"
	case mixing == nil:
		p.Shape, p.ShapeReason = Partitioned, "every step that keeps state is keyed by PartitionId"
	default:
		b.considerShuffle(live, mixing)
	}
}

// ChainAdvice says how to spread a query whose steps need different keys.
const ChainAdvice = "To spread steps that need different keys, split the query into two jobs, each with its own repartition. The first writes its rows " +
	"and System.Timestamp() AS t to an output with `kafka: {topic: NAME}`, and the second reads that topic with TIMESTAMP BY t and lets late rows revise; docs/scaling.md has an example"

func (b *builder) considerShuffle(live []*node, mixing *node) {
	p := b.plan
	p.ShapeReason = mixing.state.what + " needs events from all partitions"
	found, obstacle, reason := b.planShuffles(live)
	receivers := b.options.Repartition
	if receivers == 0 && b.shards > 1 && !found.global { // the first release ran such a query as one task, and has stored it so
		receivers = min(b.shards, maxShards)
	}
	switch {
	case obstacle != nil && b.options.Repartition > 0 && b.options.Broker:
		b.text.Refuse(obstacle.span, "the job cannot use repartition: %s. %s", reason, ChainAdvice)
	case obstacle != nil:
		p.ShapeReason += ", and the query cannot be repartitioned: " + reason
	case receivers == 0 || !b.options.Broker:
		p.CanRepartition = true
	default:
		p.Shape, p.Receivers, p.Gathers = Repartitioned, receivers, len(found.gathers) > 0
		p.ShapeReason += fmt.Sprintf(", so rows are sent by key to %d further tasks", receivers)
		if found.global {
			p.ShapeReason += ", and a step with no key gets all its rows in one task"
		}
		for _, at := range found.gathers {
			if at.reader.gathers == nil {
				at.reader.gathers = map[int]bool{}
			}
			at.reader.gathers[at.side] = true
		}
		for at, keys := range found.shuffles {
			if at.reader.shuffles == nil {
				at.reader.shuffles = map[int][]*term{}
			}
			at.reader.shuffles[at.side] = keys
		}
	}
}
