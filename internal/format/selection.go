package format

import (
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Selection is the tree of the paths that a query reads. A node either has targets, and its value is
// built whole, or has children, and only those are looked at. Decoders share it and never change it.
type Selection struct {
	Name     string
	targets  []target
	Children []*Selection
	only     int   // the column, if the value goes to just one as it is; otherwise -1
	Columns  []int // every column filled from this node or below

	respelled []string // at the root: Options.Respelled
}

// target is a column, and the way to its value from a value that was built whole.
type target struct {
	column int
	rest   []string
}

// NewSelection makes the tree for some paths, whose positions are their columns. Respelled is Options.Respelled.
func NewSelection(paths [][]string, respelled ...string) *Selection {
	targets := make([]target, len(paths))
	for column, path := range paths {
		targets[column] = target{column, path}
	}
	// With short paths first, a node is known to be built whole before a longer path passes through it.
	slices.SortStableFunc(targets, func(a, b target) int { return len(a.rest) - len(b.rest) })
	root := &Selection{only: -1, respelled: respelled}
	for _, t := range targets {
		root.insert(t)
	}
	return root
}

func (s *Selection) insert(t target) {
	if s.Columns, s.only = append(s.Columns, t.column), -1; len(s.Columns) == 1 && len(t.rest) == 0 {
		s.only = t.column
	}
	if len(t.rest) == 0 || s.Whole() {
		s.targets = append(s.targets, t)
		return
	}
	child := s.Child(t.rest[0])
	if child == nil {
		child = &Selection{Name: t.rest[0]}
		s.Children = append(s.Children, child)
	}
	child.insert(target{t.column, t.rest[1:]})
}

// Whole reports whether the node's value is built whole.
func (s *Selection) Whole() bool { return len(s.targets) > 0 }

// Child is the node for a field, or nil if the query does not read it. A nil selection has no children.
func (s *Selection) Child(name string) *Selection {
	if s == nil {
		return nil
	}
	for _, child := range s.Children {
		if strings.EqualFold(child.Name, name) {
			return child
		}
	}
	return nil
}

// ChildAmong is the node for the ith of a schema's fields. Of fields that differ only in case, it goes to the one
// that the query spells exactly, or else to the first.
func (s *Selection) ChildAmong(names []string, i int) *Selection {
	child := s.Child(names[i])
	if child == nil {
		return nil
	}
	chosen := slices.Index(names, child.Name)
	if chosen < 0 {
		chosen = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, child.Name) })
	}
	if chosen != i {
		return nil
	}
	return child
}

// RespelledNames is Options.Respelled at the root, and otherwise nil.
func (s *Selection) RespelledNames() []string {
	if s == nil {
		return nil
	}
	return s.respelled
}

// IsRespelled reports whether the query spells a name in more than one letter case.
func (s *Selection) IsRespelled(name string) bool {
	return slices.ContainsFunc(s.respelled, func(other string) bool { return strings.EqualFold(other, name) })
}

// Fill sets the node's columns from its value.
func (s *Selection) Fill(row []value.Value, v value.Value) {
	for i := range s.targets {
		if t := &s.targets[i]; len(t.rest) == 0 {
			row[t.column] = v
		} else {
			row[t.column] = v.At(t.rest...)
		}
	}
	for _, child := range s.Children {
		child.Fill(row, v.At(child.Name))
	}
}

// Set is fill, with the usual case small enough to be inlined.
func (s *Selection) Set(row []value.Value, v value.Value) {
	if s.only < 0 {
		s.Fill(row, v)
		return
	}
	row[s.only] = v
}

// Leaves lists the nodes at or below this one that are built whole.
func (s *Selection) Leaves() (leaves []*Selection) {
	if s.Whole() {
		return append(leaves, s)
	}
	for _, child := range s.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// Clear sets the node's columns to NULL.
func (s *Selection) Clear(row []value.Value) {
	for _, column := range s.Columns {
		row[column] = value.Null
	}
}
