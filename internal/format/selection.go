package format

import (
	"slices"
	"strings"

	"tidemark/internal/value"
)

// selection is the tree of the paths that a query reads. A node either has targets, and its value is
// built whole, or has children, and only those are looked at. Decoders share it and never change it.
type selection struct {
	name     string
	targets  []target
	children []*selection
	only     int   // the column, if the value goes to just one as it is; otherwise -1
	columns  []int // every column filled from this node or below

	respelled []string // at the root: Options.Respelled
}

// target is a column, and the way to its value from a value that was built whole.
type target struct {
	column int
	rest   []string
}

func newSelection(paths [][]string, respelled ...string) *selection {
	targets := make([]target, len(paths))
	for column, path := range paths {
		targets[column] = target{column, path}
	}
	// With short paths first, a node is known to be built whole before a longer path passes through it.
	slices.SortStableFunc(targets, func(a, b target) int { return len(a.rest) - len(b.rest) })
	root := &selection{only: -1, respelled: respelled}
	for _, t := range targets {
		root.insert(t)
	}
	return root
}

func (s *selection) insert(t target) {
	if s.columns, s.only = append(s.columns, t.column), -1; len(s.columns) == 1 && len(t.rest) == 0 {
		s.only = t.column
	}
	if len(t.rest) == 0 || s.whole() {
		s.targets = append(s.targets, t)
		return
	}
	child := s.child(t.rest[0])
	if child == nil {
		child = &selection{name: t.rest[0]}
		s.children = append(s.children, child)
	}
	child.insert(target{t.column, t.rest[1:]})
}

func (s *selection) whole() bool { return len(s.targets) > 0 }

// child is the node for a field, or nil if the query does not read it. A nil selection has no children.
func (s *selection) child(name string) *selection {
	if s == nil {
		return nil
	}
	for _, child := range s.children {
		if strings.EqualFold(child.name, name) {
			return child
		}
	}
	return nil
}

// childAmong is the node for the ith of a schema's fields. Of fields that differ only in case, it goes to the one
// that the query spells exactly, or else to the first.
func (s *selection) childAmong(names []string, i int) *selection {
	child := s.child(names[i])
	if child == nil {
		return nil
	}
	chosen := slices.Index(names, child.name)
	if chosen < 0 {
		chosen = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, child.name) })
	}
	if chosen != i {
		return nil
	}
	return child
}

func (s *selection) respelledNames() []string {
	if s == nil {
		return nil
	}
	return s.respelled
}

func (s *selection) isRespelled(name string) bool {
	return slices.ContainsFunc(s.respelled, func(other string) bool { return strings.EqualFold(other, name) })
}

// fill sets the node's columns from its value.
func (s *selection) fill(row []value.Value, v value.Value) {
	for i := range s.targets {
		if t := &s.targets[i]; len(t.rest) == 0 {
			row[t.column] = v
		} else {
			row[t.column] = v.At(t.rest...)
		}
	}
	for _, child := range s.children {
		child.fill(row, v.At(child.name))
	}
}

// set is fill, with the usual case small enough to be inlined.
func (s *selection) set(row []value.Value, v value.Value) {
	if s.only < 0 {
		s.fill(row, v)
		return
	}
	row[s.only] = v
}

// leaves lists the nodes at or below this one that are built whole.
func (s *selection) leaves() (leaves []*selection) {
	if s.whole() {
		return append(leaves, s)
	}
	for _, child := range s.children {
		leaves = append(leaves, child.leaves()...)
	}
	return leaves
}

// clear sets the node's columns to NULL.
func (s *selection) clear(row []value.Value) {
	for _, column := range s.columns {
		row[column] = value.Null
	}
}
