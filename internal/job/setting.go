package job

import "slices"

// setting is what the readers have shown of one place in a job file: the keys that they asked for, and how they read
// the value. Nodes have one only while Schema is at work, so each method does nothing on nil.
type setting struct {
	path    []string
	keys    map[string]*setting
	named   *setting // that of every entry, in a block whose keys the user names
	short   string   // the key that a lone value stands for
	forms   []form
	choices []string
	// Of an integer.
	least, most int64
	fallback    string
	// It is required if need was called for it each time that its parent was read as a block.
	opened, needed int

	changed *[]*setting // those of which the current reading has shown something new
}

// form is a way of reading a value.
type form string

const (
	asText    form = "text"
	asList    form = "list"
	asBoolean form = "boolean"
	asInteger form = "integer"
	asSpan    form = "duration"
	asBlock   form = "block"
)

// probeText is the name and the value that probes use.
const probeText = "probe"

func (s *setting) child(key string) *setting {
	child := &setting{path: append(slices.Clip(s.path), key), keys: map[string]*setting{}, changed: s.changed}
	child.change()
	return child
}

func (s *setting) change() {
	if !slices.Contains(*s.changed, s) {
		*s.changed = append(*s.changed, s)
	}
}

func (s *setting) key(key string) *setting {
	if s == nil {
		return nil
	}
	if s.keys[key] == nil {
		s.keys[key] = s.child(key)
	}
	return s.keys[key]
}

func (s *setting) entry() *setting {
	if s == nil {
		return nil
	}
	if s.named == nil {
		s.named = s.child(probeText)
	}
	return s.named
}

func (s *setting) read(as form) {
	if s != nil && !slices.Contains(s.forms, as) {
		s.forms = append(s.forms, as)
		s.change()
	}
}

func (s *setting) offer(choices ...string) {
	for _, choice := range choices {
		if s != nil && !slices.Contains(s.choices, choice) {
			s.choices = append(s.choices, choice)
			s.change()
		}
	}
}

// note records a fact that opens no further setting.
func (s *setting) note(fact func(*setting)) {
	if s != nil {
		fact(s)
	}
}
