package format

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"tidemark/internal/value"
)

// csvReader reads a header and the rows below it. Every value is text, and empty rows are passed over.
type csvReader struct {
	splitter
	wanted   *selection
	settings csvSettings
	header   *header
	row      []value.Value
}

func newCSVReader(wanted *selection, settings csvSettings) *csvReader {
	return &csvReader{wanted: wanted, settings: settings, row: make([]value.Value, len(wanted.columns))}
}

func (r *csvReader) Fork() FileReader {
	fork := newCSVReader(r.wanted, r.settings)
	fork.header = r.header
	return fork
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
		h, err := findHeader(b.Data, b.Last, &r.settings, r.wanted)
		if h == nil || err != nil {
			return 0, err
		}
		r.header, used = h, len(h.text)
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
		return fmt.Errorf("CSV: the row has %d cells but there are %d columns, with %q between them",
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

// csvParser reads messages that each start with a header, unless the columns are set.
type csvParser struct {
	reader *csvReader
	collector
}

func newCSVParser(wanted *selection, settings csvSettings) *csvParser {
	return &csvParser{reader: newCSVReader(wanted, settings)}
}

func (p *csvParser) parse(_ context.Context, payload []byte, out *rows) error {
	r, before := p.reader, out.count
	if r.header != nil && r.header.begins(payload, &r.settings) {
		left := out.memory.budget.remaining()
		r.readRows(p.blockOf(payload, out), len(r.header.text))
		if p.firstErr == nil && r.header.confirmedBy(out.count-before, &r.settings) {
			return nil
		}
		out.truncate(before)
		out.memory.budget.spend(out.memory.budget.remaining() - left)
	}
	clear(r.row)
	h, err := findHeader(payload, true, &r.settings, r.wanted)
	if h == nil || err != nil {
		return err
	}
	r.header = h
	r.readRows(p.blockOf(payload, out), len(h.text))
	if p.firstErr == nil && out.count == before && r.settings.columns == nil && r.settings.headerRow == 0 {
		return errOnlyHeader
	}
	return p.firstErr
}

// begins reports whether a message starts as the last one did, so that its header is worth a try.
// With confirmedBy, it stands in for findHeader at far less cost.
func (h *header) begins(payload []byte, settings *csvSettings) bool {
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
func (h *header) confirmedBy(rows int, settings *csvSettings) bool {
	return rows == 1 || rows > 1 && (settings.columns != nil || settings.headerRow > 0 || h.named > 1 && !h.padded)
}
