//go:build !amd64

package json

func (t *templateCache) follow(w view, e *edge, i int) (*edge, int) { return t.followByWords(w, e, i) }
