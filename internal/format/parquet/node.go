package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	metadata "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

type shape uint8

const (
	recordShape  shape = iota
	leafShape          // one column
	wrapperShape       // stands for its only child, as the groups round the elements of a list do
	mapShape           // its only child is repeated, and has a key and perhaps a value
)

// node is a part of the schema that the query reads.
//
// Parquet stores only leaves, each value with two levels. Its definition level counts how many of the optional and
// repeated nodes above it are there, and its repetition level says which repeated node got a new element with it.
// Every leaf below a node agrees on both as far as that node, so its first column speaks for it.
type node struct {
	name                   string
	shape                  shape
	repeated               bool
	definition, repetition int
	children               []*node
	columns                []*column
	convert                converter         // of a leaf
	wanted                 *format.Selection // of a field, unless its record is wanted whole
}

// compile leaves out the fields that are not wanted. A nil selection wants them all.
func compile(c *parquet.Column, wanted *format.Selection, depth int) (*node, error) {
	n := &node{name: c.Name(), repeated: depth > 0 && c.Repeated(), definition: c.MaxDefinitionLevel(), repetition: c.MaxRepetitionLevel()}
	if depth > format.MaxDepth {
		return nil, format.ErrTooDeep
	}
	if c.Leaf() && depth > 0 {
		n.shape, n.convert, n.columns = leafShape, converterOf(c.Type()), []*column{{index: c.Index()}}
		return n, nil
	}
	var names []string
	for _, child := range c.Columns() {
		names = append(names, child.Name())
	}
	if err := format.CheckSpellings(names, wanted); err != nil {
		return nil, err
	}
	if n.shape = shapeOf(c); wanted != nil && wanted.Whole() || n.shape != recordShape || n.repeated {
		wanted = nil
	}
	for i, field := range c.Columns() {
		part := wanted.ChildAmong(names, i)
		if wanted != nil && part == nil {
			continue
		}
		child, err := compile(field, part, depth+1)
		if err != nil {
			return nil, err
		}
		if child.wanted = part; len(child.columns) > 0 {
			n.children, n.columns = append(n.children, child), append(n.columns, child.columns...)
		}
	}
	if n.shape != recordShape && len(n.children) == 0 {
		n.shape = recordShape
	} else if n.shape == wrapperShape {
		// Older writers repeat the element itself, and mark a record of one field by its name.
		if list := n.children[0]; list.shape == recordShape && len(list.children) == 1 && !list.children[0].repeated &&
			list.name != "array" && list.name != n.name+"_tuple" {
			list.shape = wrapperShape
		}
	}
	return n, nil
}

func shapeOf(group *parquet.Column) shape {
	if children := group.Columns(); len(children) == 1 && children[0].Repeated() {
		switch logicalTypeOf(group.Type()).(type) {
		case *metadata.ListType:
			return wrapperShape
		case *metadata.MapType:
			return mapShape
		}
	}
	return recordShape
}

// column gives the values of one leaf, within a row group.
type column struct {
	index       int
	reader      parquet.ColumnChunkValueReader
	buffer      [256]parquet.Value
	next, count int // the values of buffer between these are still to be taken
}

func (c *column) start(group parquet.RowGroup) {
	if c.reader != nil {
		c.reader.Close()
	}
	c.reader, c.count = parquet.NewColumnChunkValueReader(group.ColumnChunks()[c.index]), 0
}

func (c *column) more() bool { return c.next < c.count || c.read() }

func (c *column) read() bool {
	var err error
	c.next = 0
	if c.count, err = c.reader.ReadValues(c.buffer[:]); err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a page that is cut short
		panic(err)
	}
	return c.count > 0
}

var errShortColumn = errors.New("a column has too few values")

// peek gives a value whose bytes are good until the column is next used.
func (c *column) peek() *parquet.Value {
	if !c.more() {
		panic(errShortColumn)
	}
	return &c.buffer[c.next]
}

func (c *column) take() *parquet.Value {
	v := c.peek()
	c.next++
	return v
}

// assembler builds one row.
type assembler struct {
	memory   *format.Memory
	elements []value.Value
	names    format.NameMerger
	invalid  error // what is wrong with a value of the row, if anything
}

// fill reads one row of the file.
func (a *assembler) fill(row []value.Value, root *node, wanted *format.Selection) {
	if wanted.Whole() || root.shape != recordShape {
		wanted.Set(row, a.present(root))
		return
	}
	for _, field := range root.children {
		field.wanted.Set(row, a.build(field))
	}
}

// build reads a node that may be absent or repeated.
func (a *assembler) build(n *node) value.Value {
	first := n.columns[0]
	if first.peek().DefinitionLevel() < n.definition {
		for _, column := range n.columns {
			column.take()
		}
		if n.repeated {
			return value.Array(nil)
		}
		return value.Null
	}
	if !n.repeated {
		return a.present(n)
	}
	base := len(a.elements)
	for more := true; more; more = first.more() && first.peek().RepetitionLevel() >= n.repetition {
		element := a.present(n)
		a.elements = format.Push(a.memory, a.elements, element)
	}
	elements := a.elements[base:]
	a.elements = a.elements[:base]
	return value.Array(a.memory.CopyValues(elements))
}

// present reads one occurrence of a node.
func (a *assembler) present(n *node) value.Value {
	switch n.shape {
	case leafShape:
		v, err := n.convert(n.columns[0].take(), a.memory)
		if err != nil && a.invalid == nil {
			a.invalid = fmt.Errorf("the column %.80q holds %w", n.name, err)
		}
		return v
	case wrapperShape:
		return a.build(n.children[0])
	case mapShape:
		return a.recordOf(a.build(n.children[0]).Elements())
	}
	fields := a.memory.Fields(len(n.children))
	for i, child := range n.children {
		fields[i] = value.Field{Name: child.name, Value: a.build(child)}
	}
	return value.Record(fields)
}

// recordOf makes a record of a map's entries. A key that is not text is spelled as text.
func (a *assembler) recordOf(entries []value.Value) value.Value {
	fields := a.memory.Fields(len(entries))
	for i, entry := range entries {
		pair := entry.Fields()
		if fields[i].Name = pair[0].Value.Text(); pair[0].Value.Kind() != value.KindText {
			fields[i].Name = string(value.AppendPlain(nil, pair[0].Value))
		}
		if len(pair) > 1 {
			fields[i].Value = pair[1].Value
		}
	}
	return value.Record(a.names.Merge(fields))
}
