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
}

// planShuffles gives the keys for every edge that crosses the shuffle, or else a node that prevents one and why.
func (b *builder) planShuffles(live []*node) (shuffles map[edge][]*term, obstacle *node, reason string) {
	if slices.ContainsFunc(inputsOf(live), func(in *input) bool { return len(in.over) > 0 }) {
		return nil, statefulNodes(live)[0], "TIMESTAMP BY ... OVER keeps a clock for each key, and those cannot cross the internal topic"
	}
	s := shuffler{b, map[*node]bool{}}
	shuffles = map[edge][]*term{}
	for _, n := range live {
		s.behind[n] = n.state != nil || slices.ContainsFunc(n.sources, func(source *node) bool { return s.behind[source] })
	}
	for _, group := range s.groups(live) {
		routings := []routing{{map[*node]int{}, map[edge]*term{}}}
		for _, n := range slices.Backward(group) {
			if routings = s.extend(routings, n); len(routings) == 0 {
				return nil, n, n.state.what + keyProblem(n, len(group))
			}
		}
		addKeys(shuffles, routings)
	}
	for _, n := range live {
		for side, source := range n.sources {
			if at := (edge{n, side}); s.behind[n] && !s.behind[source] && shuffles[at] == nil {
				shuffles[at] = []*term{b.now()} // these rows only pass by, so any spread will do
			}
		}
	}
	return shuffles, nil, ""
}

func keyProblem(n *node, groupSize int) string {
	if len(n.state.keys[0]) == 0 || groupSize == 1 {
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
