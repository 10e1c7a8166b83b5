package format

import (
	"bytes"
	"context"
	"fmt"
	"unicode/utf8"

	"tidemark/internal/value"
)

// csvReader reads a header and the rows below it. Every value is text, and empty rows are passed over.
type csvReader struct {
	splitter
	wanted  *selection
	setting byte // the delimiter, or 0 for the one that the header uses
	header  *header
	row     []value.Value
}

func newCSVReader(wanted *selection, delimiter byte) *csvReader {
	return &csvReader{wanted: wanted, setting: delimiter, row: make([]value.Value, len(wanted.columns))}
}

func (r *csvReader) Fork() FileReader {
	fork := newCSVReader(r.wanted, r.setting)
	fork.header = r.header
	return fork
}

func (r *csvReader) Columns() []string {
	if r.header == nil {
		return nil
	}
	return r.header.names
}

// Cut takes whole lines, unless there is a quote, which may hide a line break.
func (r *csvReader) Cut(data []byte) int {
	if r.header == nil || bytes.IndexByte(data, '"') >= 0 {
		return 0
	}
	return bytes.LastIndexByte(data, '\n') + 1
}

func (r *csvReader) Read(_ context.Context, b *Block) (used int, err error) {
	if r.header == nil {
		if r.header, err = findHeader(b.Data, b.Last, r.setting, r.wanted); r.header == nil {
			return 0, err
		}
		used = len(r.header.text)
	}
	return r.readRows(b, used), nil
}

func (r *csvReader) readRows(b *Block, i int) (used int) {
	r.dialect = r.header.dialect
	for i = skipLineBreaks(b.Data, i); i < len(b.Data); i = skipLineBreaks(b.Data, i) {
		end, err := r.split(b.Data, i, b.Memory)
		if end == len(b.Data) && !b.Last && (end-i <= MaxMessageBytes || lineEnd(b.Data, i) == end) {
			break
		}
		if err != nil {
			end = lineEnd(b.Data, i) // the lines that a stray quote took in are rows of their own
			b.emit(i, end, nil, err)
		} else if filled(r.cells, 1) > 0 {
			b.emit(i, end, r.row, r.fill(b.Memory))
		}
		i = end
	}
	return i
}

// fill makes the row from the cells.
func (r *csvReader) fill(memory *Memory) error {
	h := r.header
	if len(r.cells) != len(h.names) {
		return fmt.Errorf("CSV: the row has %d cells but the header has %d, with %q between them",
			len(r.cells), len(h.names), string(h.delimiter))
	}
	valid := true
	for _, column := range h.read {
		valid = valid && utf8.ValidString(r.cells[column.position])
		column.wanted.set(r.row, value.Text(r.cells[column.position]))
	}
	if r.wanted.whole() {
		fields := memory.fields.take(h.named)[:0]
		for position, name := range h.names {
			if name != "" {
				valid = valid && utf8.ValidString(r.cells[position])
				fields = append(fields, value.Field{Name: name, Value: value.Text(r.cells[position])})
			}
		}
		r.wanted.fill(r.row, value.Record(fields))
	}
	if !valid {
		return errNotUTF8CSV
	}
	return nil
}

// csvParser reads messages that each start with a header.
type csvParser struct {
	reader *csvReader
	collector
}

func newCSVParser(wanted *selection, delimiter byte) *csvParser {
	return &csvParser{reader: newCSVReader(wanted, delimiter)}
}

func (p *csvParser) parse(_ context.Context, payload []byte, out *rows) (err error) {
	r := p.reader
	if r.header == nil || !r.header.begins(payload, &r.splitter, r.wanted, out.memory) {
		clear(r.row)
		if r.header, err = findHeader(payload, true, r.setting, r.wanted); r.header == nil {
			return err
		}
	}
	r.readRows(p.blockOf(payload, out), len(r.header.text))
	return p.firstErr
}
