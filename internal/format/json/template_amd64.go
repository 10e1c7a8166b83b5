package json

import "unsafe"

func (t *templateCache) follow(w view, e *edge, i int) (*edge, int) {
	if portable {
		return t.followByWords(w, e, i)
	}
	return followByVectors(t, w.base, w.size, e, i)
}

// followByVectors is followByWords in SSE2, which every amd64 processor has.
//
// It stores pointers to edges without telling the garbage collector. That is safe because every edge stays
// reachable from the cache through node.first and edge.other, which only Go code sets.
//
//go:noescape
func followByVectors(t *templateCache, text unsafe.Pointer, size int, from *edge, at int) (last *edge, end int)
