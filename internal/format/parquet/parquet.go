// Package parquet reads Parquet files. The library gives the values of each column that the query reads, and this
// package puts them together as events, by the rules that Avro's types follow.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// Magic starts every file that has rows: the format's mark, and the first byte of a page's header.
const Magic = "PAR1\x15"

// A block ends at this many rows, or once they take this many bytes.
const blockRows, blockBytes = 2048, 1 << 20

// ErrNotInTopics says why no message is read as Parquet.
var ErrNotInTopics = errors.New("Parquet is read from files, and not from topics") //nolint:staticcheck // it starts with a name

type noParser struct{}

func (noParser) Parse(context.Context, []byte, *format.Rows) error { return ErrNotInTopics }

// Compile is a format.Compiler that rejects every message.
func Compile(format.Options, [][]string) (func() format.Parser, error) {
	return func() format.Parser { return noParser{} }, nil
}

// CompileFile is a format.FileCompiler. Its readers take their bytes from Options.File. An event's offset is its row's number, from 0.
func CompileFile(options format.Options, paths [][]string) (func() format.FileReader, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	return func() format.FileReader {
		return &reader{stored: options.File, wanted: wanted, row: make([]value.Value, len(paths))}
	}, nil
}

type reader struct {
	stored *io.SectionReader
	wanted *format.Selection
	row    []value.Value

	root   *node // nil until the file is opened
	groups []parquet.RowGroup
	left   int64 // rows of the present group
	next   int64
	assembler
}

// Read implements format.FileReader.
func (r *reader) Read(_ context.Context, b *format.Block) (_ int, err error) {
	// The library can panic on a damaged file, and so does a column here that cannot go on.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged, at or after row %d: %v", r.next+1, cause)
		}
	}()
	if r.root == nil {
		if err := r.open(); err != nil {
			return 0, err
		}
	}
	var budget format.Budget
	r.memory, b.Memory.Budget = b.Memory, &budget
	defer func() { b.Memory.Budget = nil }()
	for rows, bytes := 0, 0; rows < blockRows && bytes < blockBytes; rows++ {
		if b.Last = !r.seekRow(); b.Last {
			break
		}
		budget.Left, r.invalid = format.MaxDecodedBytes, nil
		if !format.WithinBudget(func() { r.fill(r.row, r.root, r.wanted) }) {
			return 0, fmt.Errorf("row %d is too large: %w", r.next+1, format.ErrTooMuch)
		}
		b.Emit(r.next, nil, r.row, r.invalid)
		r.next, r.left, bytes = r.next+1, r.left-1, bytes+format.MaxDecodedBytes-budget.Left
	}
	return 0, nil
}

func (r *reader) open() error {
	file, err := parquet.OpenFile(r.stored, r.stored.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(64<<10))
	if err != nil {
		return fmt.Errorf("not a whole Parquet file: %w", err)
	}
	r.groups = file.RowGroups()
	r.root, err = compile(file.Root(), r.wanted, 0)
	return err
}

// seekRow moves on to a row group that has a row left, and reports whether there is one.
func (r *reader) seekRow() bool {
	for r.left <= 0 {
		if len(r.groups) == 0 {
			return false
		}
		for _, column := range r.root.columns {
			column.start(r.groups[0])
		}
		r.left, r.groups = r.groups[0].NumRows(), r.groups[1:]
	}
	return true
}
