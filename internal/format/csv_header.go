package format

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// headerRows is how many filled rows are looked at to tell the header from titles above it.
const headerRows = 8

// usualDelimiters are tried when none is set. Of two that fit equally, the first is less likely inside a name.
const usualDelimiters = "\t;|,"

var errNotUTF8CSV = fmt.Errorf("CSV: %w: save the file as UTF-8", errNotUTF8)

// parseDelimiter gives the delimiter that is set, or 0 for the one that the header uses.
func parseDelimiter(setting string) (byte, error) {
	switch {
	case setting == "":
		return 0, nil
	case len(setting) == 1 && setting[0] < utf8.RuneSelf && !strings.Contains("\"\r\n", setting):
		return setting[0], nil
	default:
		return 0, fmt.Errorf("the CSV delimiter %q is not one ASCII character, other than a quote or line break", setting)
	}
}

// header says what to do with the cells of each row. Readers share it and never change it.
type header struct {
	dialect
	names     []string // "" for a column with no name, which is left out
	named     int
	read      []headerColumn
	text      []byte // the header row and all before it
	titled    bool
	namesRead bool // it names a column that the query reads
}

type headerColumn struct {
	position int
	wanted   *selection
}

// candidate is one of the first rows, cut at the delimiter that gives it the most cells.
type candidate struct {
	splitter
	start, end int
	filled     int
	err        error
}

func newCandidate(data []byte, start int, delimiters string) candidate {
	var best candidate
	for i, delimiter := range []byte(delimiters) {
		c := candidate{start: start}
		c.delimiter = delimiter
		c.end, c.err = c.split(data, start, new(Memory))
		if c.padded = c.err == nil && len(c.cells) > 1 && !slices.ContainsFunc(c.cells[1:], unpadded); c.padded {
			c.end, c.err = c.split(data, start, new(Memory))
		}
		if i == 0 || c.fit() > best.fit() {
			best = c
		}
	}
	best.filled = filled(best.cells, len(best.cells))
	return best
}

func unpadded(cell string) bool { return !strings.HasPrefix(cell, " ") }

// fit ranks the ways to cut a row. A row of one cell is taken to be from a file with commas.
func (c *candidate) fit() int {
	switch {
	case c.err != nil:
		return -1
	case len(c.cells) == 1 && c.delimiter != ',':
		return 0
	default:
		return len(c.cells)
	}
}

func (s *splitter) namesAny(wanted *selection) bool {
	return slices.ContainsFunc(s.cells, func(cell string) bool { return wanted.reads(strings.TrimSpace(cell)) })
}

// couldBeHeader reports whether the row holds no number, and is as wide as the next, if there is one.
func (c *candidate) couldBeHeader(data []byte, following []candidate) bool {
	for _, cell := range c.cells {
		if _, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
			return false
		}
	}
	if c.err != nil || len(following) == 0 {
		return c.err == nil
	}
	next := splitter{dialect: c.dialect}
	_, err := next.split(data, following[0].start, new(Memory))
	return err == nil && len(next.cells) == len(c.cells)
}

// findHeader reads the start of a file or message. It gives nil if that holds no row, or more is needed to tell.
func findHeader(data []byte, last bool, delimiter byte, wanted *selection) (*header, error) {
	i, delimiters := declaredDelimiters(data, delimiter)
	var rows []candidate
	for len(rows) < headerRows {
		c := newCandidate(data, skipLineBreaks(data, i), delimiters)
		if c.end == len(data) && !last && (len(rows) == 0 || !rows[0].namesAny(wanted) && len(data) < MaxMessageBytes) {
			return nil, nil
		}
		if i = c.end; c.filled > 0 || c.err != nil {
			rows = append(rows, c)
		}
		if i == len(data) {
			break
		}
	}
	if len(rows) == 0 {
		return nil, nil
	}
	return newHeader(data, rows, wanted)
}

// declaredDelimiters passes a byte order mark and the "sep=;" line that Excel reads, and gives the delimiters to try.
func declaredDelimiters(data []byte, setting byte) (start int, delimiters string) {
	start, delimiters = len(data)-len(bytes.TrimPrefix(data, []byte(byteOrderMark))), usualDelimiters
	if setting != 0 {
		delimiters = string(setting)
	}
	end := lineEnd(data, start)
	if line := bytes.Trim(data[start:end], `"`); len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep=")) {
		return end, string(line[4:])
	}
	return start, delimiters
}

// countTitles gives the number of rows above the header. A title names no column that the query reads,
// and the header below it does, or has more cells filled.
func countTitles(data []byte, rows []candidate, wanted *selection) int {
	first := &rows[0]
	second := splitter{dialect: first.dialect}
	if first.filled == len(first.cells) && second.continuesTable(data, first.end, first.filled, wanted, new(Memory)) {
		return 0
	}
	widest := 0
	for i := 1; i < len(rows) && !rows[i-1].namesAny(wanted); i++ {
		if i > 1 && rows[i-1].filled == widest && widest > 1 {
			break // two like rows are a table
		}
		widest = max(widest, rows[i-1].filled)
		row, following := &rows[i], rows[i+1:]
		wider := row.filled > widest && (widest == 1 || len(following) > 0)
		if (wider || row.namesAny(wanted)) && row.couldBeHeader(data, following) {
			return i
		}
	}
	return 0
}

func newHeader(data []byte, rows []candidate, wanted *selection) (*header, error) {
	titles := countTitles(data, rows, wanted)
	row := &rows[titles]
	if row.err != nil {
		return nil, fmt.Errorf("%w, in the header row", row.err)
	}
	h := &header{dialect: row.dialect, text: bytes.Clone(data[:row.end])}
	h.titled, h.namesRead = titles > 0, row.namesAny(wanted)
	seen := map[string]bool{}
	for position, cell := range row.cells {
		name := strings.Clone(strings.TrimSpace(cell))
		if !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			return nil, errNotUTF8CSV
		}
		if h.names = append(h.names, name); name == "" {
			continue
		}
		folded := string(appendFolded(nil, name))
		if seen[folded] {
			return nil, fmt.Errorf("CSV: the header row names the column %.80q twice (case does not count)", name)
		}
		seen[folded] = true
		if child := wanted.child(name); child != nil {
			h.read = append(h.read, headerColumn{position, child})
		}
	}
	h.named = len(seen)
	return h, nil
}

// begins reports whether findHeader would find the same header in a message, at far less cost.
func (h *header) begins(payload []byte, s *splitter, wanted *selection, memory *Memory) bool {
	if h.titled || !bytes.HasPrefix(payload, h.text) || skipLineBreaks(payload, len(h.text)) == len(h.text) {
		return false
	}
	if h.namesRead {
		return true
	}
	s.dialect = h.dialect
	return h.named == len(h.names) && s.continuesTable(payload, len(h.text), h.named, wanted, memory)
}

// continuesTable reports whether the row after position i could be data under a full row of that width.
func (s *splitter) continuesTable(data []byte, i, width int, wanted *selection, memory *Memory) bool {
	_, err := s.split(data, skipLineBreaks(data, i), memory)
	return err == nil && width > 1 && len(s.cells) == width && !s.namesAny(wanted)
}
