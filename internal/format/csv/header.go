package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

var (
	errNotUTF8    = fmt.Errorf("CSV: %w: save the file as UTF-8", format.ErrNotUTF8)
	errOnlyHeader = errors.New("CSV: the message's only row was taken for its header: if messages have none, name their cells with `columns`")
)

// layout is what the user has said of the layout. The rest is found from the data alone, never from the query.
type layout struct {
	delimiter byte // 0 if it is not set
	headerRow int
	columns   []string
}

func newLayout(options format.Options) (layout, error) {
	settings := layout{headerRow: options.HeaderRow, columns: options.Columns}
	switch setting := options.Delimiter; {
	case len(setting) == 1 && setting[0] < utf8.RuneSelf && !strings.Contains("\"\r\n", setting):
		settings.delimiter = setting[0]
	case setting != "":
		return settings, fmt.Errorf("the CSV delimiter %q is not one ASCII character, other than a quote or line break", setting)
	}
	return settings, nil
}

// header says what to do with the cells of each row. Readers share it and never change it.
type header struct {
	dialect
	names  []string // "" for a column with no name, which is left out
	named  int
	read   []headerColumn
	text   []byte // the header row and all before it
	titled bool
}

type headerColumn struct {
	position int
	wanted   *format.Selection
}

// findHeader reads the start of a file or message. It gives nil if that holds no row, or more is needed to tell.
func findHeader(data []byte, last bool, settings *layout, wanted *format.Selection) (*header, error) {
	start, delimiters := declaredDelimiters(data, settings.delimiter)
	last = last || len(data) >= format.MaxMessageBytes
	if settings.headerRow > 1 {
		start = startOfLine(data, settings.headerRow)
	}
	rows, complete := firstRows(data, start, delimiters, last)
	settled := settings.headerRow > 0 || settings.columns != nil || len(rows) > 1 && rows[0].plainlyHeads(data, &rows[1])
	switch {
	case len(rows) == 0 && last && settings.headerRow > 1:
		return nil, fmt.Errorf("CSV: header_row is %d, but there is no row on or after that line", settings.headerRow)
	case len(rows) == 0, !complete && !settled:
		return nil, nil
	case settings.columns != nil:
		return declaredHeader(data, rows[0].start, delimiters, settings.columns, wanted)
	}
	titles := 0
	if settings.headerRow == 0 {
		var err error
		if titles, err = countTitles(data, rows, len(delimiters) > 1); err != nil {
			return nil, err
		}
	}
	row := &rows[titles]
	if row.err != nil {
		return nil, fmt.Errorf("%w, in the header row", row.err)
	}
	h := &header{dialect: row.dialect, text: bytes.Clone(data[:row.end]), titled: titles > 0}
	return h, h.name(row.cells, wanted)
}

func startOfLine(data []byte, line int) (i int) {
	for ; line > 1 && i < len(data); line-- {
		if i = lineEnd(data, i); bytes.HasPrefix(data[i:], []byte("\r\n")) {
			i++
		}
		i++
	}
	return min(i, len(data))
}

// declaredDelimiters passes a byte order mark and the "sep=;" line that Excel reads, and gives the delimiters to try.
func declaredDelimiters(data []byte, setting byte) (start int, delimiters string) {
	start, delimiters = len(data)-len(bytes.TrimPrefix(data, []byte(format.ByteOrderMark))), usualDelimiters
	if setting != 0 {
		delimiters = string(setting)
	}
	end := lineEnd(data, start)
	if line := bytes.Trim(data[start:end], `"`); len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep=")) {
		return end, string(line[4:])
	}
	return start, delimiters
}

// declaredHeader is the header of data that has none. Its delimiter is the one that cuts the first row, at start,
// into as many cells as there are names.
func declaredHeader(data []byte, start int, delimiters string, names []string, wanted *format.Selection) (*header, error) {
	var fitting []candidate
	for i := range delimiters {
		if c := newCandidate(data, start, delimiters[i:i+1]); c.err == nil && len(c.cells) == len(names) {
			fitting = append(fitting, c)
		}
	}
	isPadded := func(c candidate) bool { return c.padded }
	if slices.ContainsFunc(fitting, func(c candidate) bool { return !c.padded }) {
		fitting = slices.DeleteFunc(fitting, isPadded) // "; " is then punctuation inside a cell
	}
	if len(fitting) > 1 && len(names) > 1 {
		return nil, fmt.Errorf("CSV: either %q or %q cuts the first row into its %d columns: set `delimiter`",
			string(fitting[0].delimiter), string(fitting[1].delimiter), len(names))
	}
	row := newCandidate(data, start, delimiters)
	if len(fitting) > 0 {
		row = fitting[len(fitting)-1]
	}
	if slices.EqualFunc(row.cells, names, func(cell, name string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) }) {
		start = row.end // it has a header after all
	}
	h := &header{dialect: row.dialect, text: bytes.Clone(data[:start])}
	return h, h.name(names, wanted)
}

// name sets the columns' names, and finds those that the query reads. Only those can be at fault.
func (h *header) name(cells []string, wanted *format.Selection) error {
	seen := map[string]bool{}
	// A name that is not UTF-8 may be the very one that the query spells with an accent.
	needsUTF8 := wanted.Whole() || slices.ContainsFunc(wanted.Children, func(child *format.Selection) bool {
		return utf8.RuneCountInString(child.Name) < len(child.Name)
	})
	for position, cell := range cells {
		name := strings.Clone(strings.TrimSpace(cell))
		if needsUTF8 && !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r < '\t' }) {
			return errNotUTF8
		}
		if h.names = append(h.names, name); name == "" {
			continue
		}
		child := wanted.Child(name)
		if seen[name] && (child != nil || wanted.Whole()) {
			return fmt.Errorf("CSV: the column %.80q is named twice", name)
		}
		seen[name] = true
		h.named++
		rival := slices.IndexFunc(h.read, func(column headerColumn) bool { return column.wanted == child })
		switch {
		case child == nil:
		case rival < 0:
			h.read = append(h.read, headerColumn{position, child})
		case name == child.Name:
			h.read[rival].position = position
		}
	}
	for _, name := range wanted.RespelledNames() {
		fields := make([]value.Field, len(h.names))
		for i := range fields {
			fields[i].Name = h.names[i]
		}
		if err := format.CheckOneSpelling(fields, name); err != nil {
			return fmt.Errorf("CSV: %w", err)
		}
	}
	return nil
}
