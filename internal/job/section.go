package job

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tidemark/internal/suggest"
)

// section is a block of settings. Asking for a key is what makes it known, so a new setting is one call to get
// or need; close then reports the keys that nobody asked for.
type section struct {
	node
	entries []entry
	known   []string
	missing []string
}

// entry is one key of a block, with its value.
type entry struct {
	name string
	node
}

// section reads a block. An absent one has no keys.
func (n node) section() *section {
	if n.isBlock() {
		n.setting.note(func(s *setting) { s.opened++ })
	}
	return &section{node: n, entries: n.pairs()}
}

// sectionOr is section, but a lone value stands for the block's main setting: `redis: URL` for `redis: {url: URL}`.
func (n node) sectionOr(main string) *section {
	n.setting.note(func(s *setting) { s.short = main })
	if n.yaml == nil || n.isBlock() {
		return n.section()
	}
	return &section{node: n, entries: []entry{{main, n}}}
}

func (n node) isBlock() bool { return n.yaml != nil && n.yaml.Kind == yaml.MappingNode }

// entries lists a block whose keys are the user's own names.
func (n node) entries() []entry {
	entries, each := n.pairs(), n.setting.entry()
	for i := range entries {
		entries[i].setting = each
	}
	return entries
}

// pairs lists a block's keys in order. They must differ by more than letter case.
func (n node) pairs() []entry {
	n.setting.read(asBlock)
	if n.absent() {
		return nil
	}
	if !n.isBlock() {
		n.fail("expected a block of `key: value` settings")
		return nil
	}
	var entries []entry
	taken := map[string]int{}
	// Blocks merged in with << queue up behind, so that nearer keys win; each is read once, whatever the aliases.
	queue, seen := []*yaml.Node{n.yaml}, map[*yaml.Node]bool{n.yaml: true}
	for i := 0; i < len(queue); i++ {
		for pair := range slices.Chunk(queue[i].Content, 2) {
			key, content := pair[0], pair[1]
			if key.Tag == "!!merge" {
				queue = append(queue, n.merged(content, seen)...)
				continue
			}
			child, folded := n.child(key.Value, key.Line, content), strings.ToLower(key.Value)
			if line, repeated := taken[folded]; !repeated {
				taken[folded] = key.Line
				entries = append(entries, entry{key.Value, child})
			} else if i == 0 {
				child.fail("is already set on line %d (letter case does not tell names apart)", line)
			}
		}
	}
	return entries
}

func (n node) merged(content *yaml.Node, seen map[*yaml.Node]bool) (blocks []*yaml.Node) {
	for _, item := range n.child("<<", content.Line, content).items() {
		if !item.isBlock() {
			item.fail("only a block can be merged")
		} else if !seen[item.yaml] {
			seen[item.yaml] = true
			blocks = append(blocks, item.yaml)
		}
	}
	return blocks
}

// get is an optional setting.
func (s *section) get(key string) node {
	n := s.find(key)
	n.setting = s.setting.key(key)
	return n
}

func (s *section) find(key string) node {
	if !slices.Contains(s.known, key) {
		s.known = append(s.known, key)
	}
	for _, e := range s.entries {
		if strings.EqualFold(e.name, key) {
			return e.node
		}
	}
	return s.child(key, s.line, nil)
}

// need is a required setting.
func (s *section) need(key string) node {
	n := s.get(key)
	if s.isBlock() {
		n.setting.note(func(s *setting) { s.needed++ })
	}
	if n.absent() && n.yaml != nil {
		n.fail("is empty")
	} else if n.absent() {
		s.missing = append(s.missing, key)
	}
	return n
}

// refuse reports those of the keys that are set, as not applying here.
func (s *section) refuse(reason string, keys ...string) {
	for _, key := range keys {
		if n := s.find(key); !n.absent() {
			n.fail("%s", reason)
		}
	}
}

var plainKey = regexp.MustCompile(`^[\w.-]{1,40}$`)

// close reports unknown and missing keys.
func (s *section) close() {
	for _, e := range s.entries {
		if slices.Contains(s.known, strings.ToLower(e.name)) {
			continue
		}
		at := s.node
		at.doc, at.line = e.doc, e.line
		nearest, near := suggest.Nearest(e.name, s.known)
		switch {
		// In {password:abc} and {password: ab,cd} the parser takes the secret, or a piece of it, for a key.
		case !plainKey.MatchString(e.name), isNull(e.yaml) && !near:
			at.fail("expected `key: value`, with a space after the colon and quotes round a value that holds a comma")
		case near:
			at.fail("unknown key %q; did you mean %q?", e.name, nearest)
			s.missing = slices.DeleteFunc(s.missing, func(key string) bool { return key == nearest })
		default:
			at.fail("unknown key %q; the keys here are %s", e.name, strings.Join(s.known, ", "))
		}
	}
	if len(s.missing) > 0 && (s.isBlock() || len(s.entries) > 0) {
		s.fail("needs %s", strings.Join(s.missing, ", "))
	}
}
