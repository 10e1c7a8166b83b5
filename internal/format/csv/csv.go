package csv

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// Compile is the format.Compiler for messages.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	settings, err := newLayout(options)
	return func() format.Parser { return newParser(wanted, settings) }, err
}

// CompileFile is the format.FileCompiler for files.
func CompileFile(options format.Options, paths [][]string) (func() format.FileReader, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	settings, err := newLayout(options)
	return func() format.FileReader { return newReader(wanted, settings) }, err
}

// reader reads a header and the rows below it. Every value is text, and empty rows are passed over.
type reader struct {
	splitter
	wanted   *format.Selection
	settings layout
	header   *header
	row      []value.Value
}

func newReader(wanted *format.Selection, settings layout) *reader {
	return &reader{wanted: wanted, settings: settings, row: make([]value.Value, len(wanted.Columns))}
}

// Fork implements format.Splitter.
func (r *reader) Fork() format.FileReader {
	fork := newReader(r.wanted, r.settings)
	fork.header = r.header
	return fork
}

// Split takes whole lines, unless there is a quote, which may hide a line break.
func (r *reader) Split(data []byte) int {
	if r.header == nil || bytes.IndexByte(data, '"') >= 0 {
		return 0
	}
	return bytes.LastIndexByte(data, '\n') + 1
}

// Read implements format.FileReader.
func (r *reader) Read(_ context.Context, b *format.Block) (used int, err error) {
	if r.header == nil {
		h, err := findHeader(b.Data, b.Last, &r.settings, r.wanted)
		if h == nil || err != nil {
			return 0, err
		}
		r.header, used = h, len(h.text)
	}
	return r.readRows(b, used), nil
}

func (r *reader) readRows(b *format.Block, i int) (used int) {
	r.dialect = r.header.dialect
	for i = skipLineBreaks(b.Data, i); i < len(b.Data); i = skipLineBreaks(b.Data, i) {
		end, err := r.split(b.Data, i, b.Memory)
		if end == len(b.Data) && !b.Last && (end-i <= format.MaxMessageBytes || lineEnd(b.Data, i) == end) {
			break
		}
		if err != nil {
			end = lineEnd(b.Data, i) // the lines that a stray quote took in are rows of their own
			b.EmitRange(i, end, nil, err)
		} else if filled(r.cells, 1) > 0 {
			b.EmitRange(i, end, r.row, r.fill(b.Memory))
		}
		i = end
	}
	return i
}

// fill makes the row from the cells.
func (r *reader) fill(memory *format.Memory) error {
	h := r.header
	if len(r.cells) != len(h.names) {
		return fmt.Errorf("CSV: the row has %d cells but there are %d columns, with %q between them",
			len(r.cells), len(h.names), string(h.delimiter))
	}
	valid := true
	for _, column := range h.read {
		valid = valid && utf8.ValidString(r.cells[column.position])
		column.wanted.Set(r.row, value.Text(r.cells[column.position]))
	}
	if r.wanted.Whole() {
		fields := memory.Fields(h.named)[:0]
		for position, name := range h.names {
			if name != "" {
				valid = valid && utf8.ValidString(r.cells[position])
				fields = append(fields, value.Field{Name: name, Value: value.Text(r.cells[position])})
			}
		}
		r.wanted.Fill(r.row, value.Record(fields))
	}
	if !valid {
		return errNotUTF8
	}
	return nil
}

// parser reads messages that each start with a header, unless the columns are set.
type parser struct {
	reader *reader
	format.MessageBlock
}

func newParser(wanted *format.Selection, settings layout) *parser {
	return &parser{reader: newReader(wanted, settings)}
}

// Parse implements format.Parser.
func (p *parser) Parse(_ context.Context, payload []byte, out *format.Rows) error {
	r, before := p.reader, out.Count
	if r.header != nil && r.header.begins(payload, &r.settings) {
		left := out.Memory.Budget.Remaining()
		r.readRows(p.BlockOf(payload, out), len(r.header.text))
		if p.FirstErr == nil && r.header.confirmedBy(out.Count-before, &r.settings) {
			return nil
		}
		out.Truncate(before)
		out.Memory.Budget.Spend(out.Memory.Budget.Remaining() - left)
	}
	clear(r.row)
	h, err := findHeader(payload, true, &r.settings, r.wanted)
	if h == nil || err != nil {
		return err
	}
	r.header = h
	r.readRows(p.BlockOf(payload, out), len(h.text))
	if p.FirstErr == nil && out.Count == before && r.settings.columns == nil && r.settings.headerRow == 0 {
		return errOnlyHeader
	}
	return p.FirstErr
}

// begins reports whether a message starts as the last one did, so that its header is worth a try.
// With confirmedBy, it stands in for findHeader at far less cost.
func (h *header) begins(payload []byte, settings *layout) bool {
	if settings.columns == nil {
		return !h.titled && h.named == len(h.names) && bytes.HasPrefix(payload, h.text) &&
			skipLineBreaks(payload, len(h.text)) > len(h.text)
	}
	// Rows with no header must rule out another delimiter, padding, and anything above the first row.
	if len(h.text) > 0 || h.padded || len(payload) == 0 || payload[0] >= utf8.RuneSelf {
		return false
	}
	first := payload[:lineEnd(payload, 0)]
	for i, c := range first {
		if c == h.delimiter && i+1 < len(first) && first[i+1] == ' ' ||
			c != h.delimiter && settings.delimiter == 0 && strings.IndexByte(usualDelimiters, c) >= 0 || c == '"' || c == '=' {
			return false
		}
	}
	return bytes.IndexByte(first, h.delimiter) > 0 && first[0] > ' ' &&
		!bytes.EqualFold(first[:min(len(first), len(h.names[0]))], value.UnsafeBytes(h.names[0]))
}

// confirmedBy reports whether findHeader would agree, given that so many rows fit the header and none did not.
func (h *header) confirmedBy(rows int, settings *layout) bool {
	return rows == 1 || rows > 1 && (settings.columns != nil || settings.headerRow > 0 || h.named > 1 && !h.padded)
}
