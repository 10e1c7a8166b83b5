// Package like matches text against LIKE wildcards and ECMAScript regular expressions, in bounded time.
package like

import (
	"strings"
	"unicode/utf8"
)

// Like is a compiled wildcard pattern: the pieces between its % signs.
//
// Each piece has a fixed length, so its earliest match is always the best and nothing is tried twice:
// matching takes at most the text's length times the longest piece's.
type Like struct{ pieces []piece }

// piece is a run of single-character tests. Its literal start is kept apart, for the library to search for.
type piece struct {
	literal string
	rest    []characterSet
}

// characterSet holds the characters in its ranges or, if negated, all the others.
type characterSet struct {
	ranges  [][2]rune
	negated bool
}

// CompileLike reads a pattern of %, _, [a-c] and [^a-c]. A bracket that is never closed stands for itself.
func CompileLike(source string) *Like {
	like := &Like{}
	var sets []characterSet
	for source != "" {
		if source[0] == '%' {
			like.pieces, sets, source = append(like.pieces, newPiece(sets)), nil, source[1:]
			continue
		}
		var set characterSet
		set, source = parseSet(source)
		sets = append(sets, set)
	}
	like.pieces = append(like.pieces, newPiece(sets))
	return like
}

func newPiece(sets []characterSet) piece {
	var literal []byte
	for ; len(sets) > 0; sets = sets[1:] {
		set := sets[0]
		if set.negated || len(set.ranges) != 1 || set.ranges[0][0] != set.ranges[0][1] {
			break
		}
		literal = utf8.AppendRune(literal, set.ranges[0][0])
	}
	return piece{literal: string(literal), rest: sets}
}

func parseSet(source string) (set characterSet, rest string) {
	first, size := utf8.DecodeRuneInString(source)
	if first == '_' {
		return characterSet{negated: true}, source[size:]
	}
	if first == '[' {
		if members, after, closed := strings.Cut(source[size:], "]"); closed {
			return parseMembers(members), after
		}
	}
	return characterSet{ranges: [][2]rune{{first, first}}}, source[size:]
}

func parseMembers(text string) (set characterSet) {
	if len(text) > 1 {
		text, set.negated = strings.CutPrefix(text, "^")
	}
	for members := []rune(text); len(members) > 0; members = members[1:] {
		low := members[0]
		if len(members) >= 3 && members[1] == '-' {
			members = members[2:]
		}
		set.ranges = append(set.ranges, [2]rune{low, members[0]})
	}
	return set
}

func (c *characterSet) holds(r rune) bool {
	for _, bounds := range c.ranges {
		if r >= bounds[0] && r <= bounds[1] {
			return !c.negated
		}
	}
	return c.negated
}

// Index is -1 if the pattern does not match the whole of s. Otherwise it is the byte offset at which
// the leading % signs, if any, stop.
func (l *Like) Index(s string) int {
	at, ok := l.pieces[0].matchAt(s, 0)
	last := len(l.pieces) - 1
	if !ok || last == 0 && at != len(s) {
		return -1
	}
	index, placed := 0, at > 0
	for i := 1; i <= last; i++ {
		var start int
		if i == last {
			start, at = l.pieces[i].matchEnd(s, at), len(s)
		} else {
			start, at = l.pieces[i].search(s, at)
		}
		if start < 0 {
			return -1
		}
		if !placed && at > start {
			index, placed = start, true
		}
	}
	return index
}

func (p *piece) matchAt(s string, at int) (end int, ok bool) {
	if !strings.HasPrefix(s[at:], p.literal) {
		return 0, false
	}
	at += len(p.literal)
	for i := range p.rest {
		r, size := utf8.DecodeRuneInString(s[at:])
		if size == 0 || !p.rest[i].holds(r) {
			return 0, false
		}
		at += size
	}
	return at, true
}

// search finds the first match at or after from; start is -1 if there is none.
func (p *piece) search(s string, from int) (start, end int) {
	for {
		skipped := strings.Index(s[from:], p.literal)
		if skipped < 0 {
			return -1, 0
		}
		from += skipped
		if end, ok := p.matchAt(s, from); ok {
			return from, end
		}
		_, size := utf8.DecodeRuneInString(s[from:])
		if size == 0 {
			return -1, 0
		}
		from += size
	}
}

// matchEnd is the start of the match that ends with s and starts at or after from, or -1.
func (p *piece) matchEnd(s string, from int) int {
	start := len(s)
	for range p.rest {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	if start -= len(p.literal); start < from {
		return -1
	}
	if _, ok := p.matchAt(s, start); !ok {
		return -1
	}
	return start
}
