package plan

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// maxShards caps the n of PARTITION BY ... INTO n, which is only a hint.
	maxShards = 1024
	// maxRoutings bounds the search for shuffle keys.
	maxRoutings = 64
)

// edge is where a node takes the rows of one source.
type edge struct {
	reader *node
	side   int
}

// routing is one key followed through the stateful nodes: if rows are sent to receivers by the terms at
// its edges, then the rows that each of those nodes needs together are together.
type routing struct {
	chosen map[*node]int // which of each node's keys it is
	edges  map[edge]*term
}

// shuffler finds the keys of the one shuffle, which lies between the stateless start of the graph and the rest.
type shuffler struct {
	*builder
	behind map[*node]bool // it keeps state, or reads from a node that is behind
	crossings
}

// crossings are the edges at which rows cross the internal topic. Rows that cross one twice are shuffled first.
type crossings struct {
	shuffles map[edge][]*term // with their keys
	gathers  []edge
	global   bool // some step that keeps state gets all its rows in one task
}

// planShuffles gives the crossings, or else a node that prevents them and why.
func (b *builder) planShuffles(live []*node) (found crossings, obstacle *node, reason string) {
	if slices.ContainsFunc(inputsOf(live), func(in *input) bool { return len(in.over) > 0 }) {
		return found, statefulNodes(live)[0], "TIMESTAMP BY ... OVER keeps a clock for each key, and those cannot cross the internal topic"
	}
	s := shuffler{b, downstream(live, func(n *node) bool { return n.state != nil }), crossings{shuffles: map[edge][]*term{}}}
	global, gathered, unspread := b.globalNodes(live), map[*node]bool{}, map[*node]bool{}
	for _, group := range s.groups(live) {
		if obstacle = s.spread(group); obstacle == nil {
			continue
		}
		keyed := slices.DeleteFunc(slices.Clone(group), func(n *node) bool { return global[n] })
		for _, n := range group {
			unspread[n], gathered[n] = len(keyed) == 0, len(keyed) > 0 && global[n]
		}
		// Without its global steps the group may fall into several, each with a key of its own.
		for _, part := range s.groups(upstreamOf(live, keyed)) {
			if obstacle = s.spread(part); obstacle != nil {
				return found, obstacle, obstacle.state.what + keyProblem(len(part))
			}
		}
		s.global = true
	}
	inGatherer := downstream(live, func(n *node) bool { return gathered[n] })
	inOneReceiver := upstreamOf(live, slices.DeleteFunc(slices.Clone(live), func(n *node) bool { return !unspread[n] }))
	for _, n := range live {
		for side, source := range n.sources {
			at := edge{n, side}
			if inGatherer[n] && !inGatherer[source] {
				s.gathers = append(s.gathers, at)
			}
			switch {
			case !s.behind[n] || s.behind[source] || s.shuffles[at] != nil:
			case slices.Contains(inOneReceiver, n):
				s.shuffles[at] = []*term{}
			default:
				s.shuffles[at] = []*term{b.now()} // these rows only pass by, so any spread will do
			}
		}
	}
	return s.crossings, nil, ""
}

// upstreamOf gives the nodes and all that feed them, in the order of live.
func upstreamOf(live, nodes []*node) []*node {
	marked := map[*node]bool{}
	for _, n := range nodes {
		marked[n] = true
	}
	for _, n := range slices.Backward(live) {
		for _, source := range n.sources {
			marked[source] = marked[source] || marked[n]
		}
	}
	return slices.DeleteFunc(slices.Clone(live), func(n *node) bool { return !marked[n] })
}

// spread adds the keys that send a group's rows to all the receivers, or gives a node for which there are none.
func (s *shuffler) spread(group []*node) (obstacle *node) {
	routings := []routing{{map[*node]int{}, map[edge]*term{}}}
	for _, n := range slices.Backward(group) {
		if routings = s.extend(routings, n); len(routings) == 0 {
			return n
		}
	}
	addKeys(s.shuffles, routings)
	return nil
}

func keyProblem(groupSize int) string {
	if groupSize == 1 {
		return " has no key to spread its rows by"
	}
	return " shares no key with the other steps that keep state, and rows can be sent by key only once"
}

// groups sorts the stateful nodes into the sets that rows flow between, each in the order of live.
func (s *shuffler) groups(live []*node) (groups [][]*node) {
	leader := map[*node]*node{} // holds the nodes that are behind and also keep state or feed a node that does
	find := func(n *node) *node {
		for leader[n] != n {
			n = leader[n]
		}
		return n
	}
	for _, n := range slices.Backward(live) {
		if leader[n] == nil && n.state != nil {
			leader[n] = n
		}
		for _, source := range n.sources {
			if leader[n] != nil && s.behind[source] {
				leader[source] = cmp.Or(leader[source], source)
				leader[find(source)] = find(n)
			}
		}
	}
	positions := map[*node]int{}
	for _, n := range statefulNodes(live) {
		if _, seen := positions[find(n)]; !seen {
			positions[find(n)], groups = len(groups), append(groups, nil)
		}
		groups[positions[find(n)]] = append(groups[positions[find(n)]], n)
	}
	return groups
}

// extend gives the ways in which the routings can also cover n.
func (s *shuffler) extend(routings []routing, n *node) (extended []routing) {
	for _, r := range routings {
		if _, covered := r.chosen[n]; covered {
			extended = append(extended, r)
			continue
		}
		for k := 0; k < len(n.state.keys[0]) && len(extended) < maxRoutings; k++ {
			s.spend(len(r.chosen) + len(r.edges))
			if next := (routing{maps.Clone(r.chosen), maps.Clone(r.edges)}); s.choose(next, n, k) {
				extended = append(extended, next)
			}
		}
	}
	return extended
}

// choose routes a stateful node's rows by its kth key.
func (s *shuffler) choose(r routing, n *node, k int) bool {
	if earlier, ok := r.chosen[n]; ok {
		return earlier == k
	}
	r.chosen[n] = k
	return !slices.ContainsFunc(indexes(len(n.sources)), func(side int) bool { return !s.route(r, edge{n, side}, n.state.keys[side][k]) })
}

// route makes the rows that cross an edge be spread by key, and reports whether they can be.
func (s *shuffler) route(r routing, at edge, key *term) bool {
	if key == nil || key.constant || key.timed || key.volatile {
		return false
	}
	n := at.reader.sources[at.side]
	if !s.behind[n] {
		r.edges[at] = cmp.Or(r.edges[at], key)
		return key.same(r.edges[at])
	}
	for side := range n.sources {
		before := s.traceBack(n, key, side)
		if n.state == nil && !s.route(r, edge{n, side}, before) {
			return false
		}
		if n.state != nil && before != nil {
			if k := slices.IndexFunc(n.state.keys[side], before.same); k >= 0 {
				return s.choose(r, n, k)
			}
		}
	}
	return n.state == nil
}

// addKeys routes by all the routings at once, which spreads rows best. It skips those that add no new key.
func addKeys(shuffles map[edge][]*term, routings []routing) {
	for _, r := range routings {
		useful := false
		for at, key := range r.edges {
			useful = useful || !slices.ContainsFunc(shuffles[at], key.same)
		}
		for at, key := range r.edges {
			if useful {
				shuffles[at] = append(shuffles[at], key)
			}
		}
	}
}
