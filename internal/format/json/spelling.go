package json

import "tidemark/internal/format"

// member is the best of an object's members so far for one of the names that the query reads.
type member struct {
	key  *key
	name string
	at   int // of its value
}

// readBySpelling fills the columns in an object, of valid syntax, that may hold names which differ only in
// case. It chooses as Value.Lookup does: the query's own spelling, or else the first.
func (s *scanner) readBySpelling(start int, parent *key, depth int) {
	parent.wanted.Clear(s.row)
	base := len(s.members)
	for c, i := s.token(start + 1); c == '"'; c, i = s.token(i + 1) {
		k, at := s.member(i, parent, &parent.first)
		if k.wanted != nil {
			s.choose(base, member{k, k.name, at})
		}
		if c, i = s.token(s.skip(at, s.keys.unread, depth)); c != ',' {
			break
		}
	}
	for n := base; n < len(s.members); n++ {
		if m := s.members[n]; m.key.wanted.Whole() {
			s.read(m.at, m.key, depth)
		} else if s.at(m.at) == '{' {
			s.readBySpelling(m.at, m.key, depth+1)
		}
	}
	s.members = s.members[:base]
}

func (s *scanner) choose(base int, m member) {
	for n := base; n < len(s.members); n++ {
		rival, wanted := &s.members[n], m.key.wanted
		if rival.key.wanted != wanted {
			continue
		}
		if m.name != rival.name && s.keys.root.wanted.IsRespelled(m.name) {
			s.reject(m.at, format.ErrTwoSpellings(rival.name, m.name))
		}
		if m.name == wanted.Name || m.name == rival.name {
			*rival = m
		}
		return
	}
	s.members = append(s.members, m)
}
