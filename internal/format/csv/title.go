package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// headerRows is how many filled rows are looked at to tell the header from titles above it.
const headerRows = 8

// usualDelimiters are tried when none is set. Of two that fit equally, the first is less likely inside a name.
const usualDelimiters = "\t;|,"

// candidate is one of the first rows, cut at the delimiter that gives it the most cells.
type candidate struct {
	splitter
	start, end int
	filled     int
	spaced     bool // an empty row lies above it
	err        error
}

func newCandidate(data []byte, start int, delimiters string) candidate {
	var best candidate
	for i, delimiter := range []byte(delimiters) {
		c := candidate{start: start}
		c.delimiter = delimiter
		c.end, c.err = c.split(data, start, new(format.Memory))
		if c.padded = c.err == nil && len(c.cells) > 1 && !slices.ContainsFunc(c.cells[1:], unpadded); c.padded {
			c.end, c.err = c.split(data, start, new(format.Memory))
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

// firstRows gives the filled rows from start that are whole, and whether more data could add none.
func firstRows(data []byte, start int, delimiters string, last bool) (rows []candidate, complete bool) {
	for i, filledEnd := start, start; len(rows) < headerRows; {
		c := newCandidate(data, skipLineBreaks(data, i), delimiters)
		if c.end == len(data) && !last {
			return rows, false
		}
		if i = c.end; c.filled > 0 || c.err != nil {
			c.spaced = len(rows) > 0 && startOfLine(data[filledEnd:], 2) < c.start-filledEnd
			rows, filledEnd = append(rows, c), c.end
		}
		if i == len(data) {
			break
		}
	}
	return rows, true
}

// cut gives the cells of another row by this one's dialect, or nil if there are not as many as in this one.
func (c *candidate) cut(data []byte, other *candidate) []string {
	s := splitter{dialect: c.dialect}
	if _, err := s.split(data, other.start, new(format.Memory)); err != nil || len(s.cells) != len(c.cells) {
		return nil
	}
	return s.cells
}

// below counts the rows that are as wide as this one, and says whether they hold a number or a time.
func (c *candidate) below(data []byte, rows []candidate) (fitting int, numbers bool) {
	for i := range rows {
		if cells := c.cut(data, &rows[i]); cells != nil {
			fitting, numbers = fitting+1, numbers || slices.ContainsFunc(cells, isNumberOrTime)
		}
	}
	return fitting, numbers
}

// plainlyHeads reports whether the first row is the header whatever follows the second.
func (c *candidate) plainlyHeads(data []byte, second *candidate) bool {
	return c.filled > 1 && c.filled == len(c.cells) && !c.padded && c.cut(data, second) != nil
}

func isNumberOrTime(cell string) bool {
	cell = strings.TrimSpace(cell)
	_, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	_, isTime := value.ParseTime(cell)
	return isTime || err == nil && strings.ContainsAny(cell, "0123456789")
}

// isValue reports whether a cell is no likely name for a column, as a year is.
func isValue(cell string) bool {
	year, err := strconv.Atoi(strings.TrimSpace(cell))
	return isNumberOrTime(cell) && (err != nil || year < 1900 || year > 2100)
}

// countTitles gives the number of rows above the header, or an error if the rows can well be read in two ways.
// Guessing says that the delimiter is not set.
func countTitles(data []byte, rows []candidate, guessing bool) (int, error) {
	first := &rows[0]
	for i := 1; i < len(rows) && !first.plainlyHeads(data, &rows[1]); i++ {
		if rows[i].couldHead(data, rows[:i], rows[i+1:]) {
			if titled, err := isTitled(data, rows, i, guessing); titled || err != nil {
				return i, err
			}
			break
		}
	}
	if at := slices.IndexFunc(first.cells, isValue); at >= 0 && first.err == nil {
		return 0, fmt.Errorf("CSV: the first row holds the value %.40q, so it may be no header: if there is none, name the cells with `columns`; "+
			"otherwise set `header_row` to the header's line", strings.TrimSpace(first.cells[at]))
	}
	if len(rows) > 2 && !slices.ContainsFunc(rows[1].cells, isNumberOrTime) {
		// A title with a comma in it may be as wide as the table, and so is any title of a table of one column.
		_, numbers := rows[1].below(data, rows[2:])
		sentence := first.padded && !rows[1].padded && numbers
		if sentence || len(first.cells) == 1 && len(rows[1].cells) == 1 && rows[1].spaced && !rows[2].spaced && first.isPhrase() {
			return 0, errDoubtfulHeader(data, first, &rows[1])
		}
	}
	return 0, nil
}

func (c *candidate) isPhrase() bool {
	return c.filled == 1 && strings.Contains(strings.TrimSpace(c.cells[0]), " ")
}

// couldHead reports whether the row holds only names, starts a table, and is unlike every row above it.
func (c *candidate) couldHead(data []byte, above, below []candidate) bool {
	if c.err != nil || c.filled < 2 || slices.ContainsFunc(c.cells, isValue) || len(below) > 0 && c.cut(data, &below[0]) == nil {
		return false
	}
	for i := range above {
		// A spreadsheet pads a title with empty cells to the table's width.
		cells := c.cut(data, &above[i])
		if cells != nil && (2*filled(cells, len(cells)) > c.filled || filled(cells[:1], 1) == 0) || cells == nil && len(below) == 0 {
			return false
		}
	}
	return true
}

// isTitled weighs two readings: that the row at i is the header, and that the first one is.
func isTitled(data []byte, rows []candidate, i int, guessing bool) (bool, error) {
	first, row, below := &rows[0], &rows[i], rows[i+1:]
	fitting, numbers := row.below(data, below)
	allFit := fitting == len(below)
	signs := numbers || row.spaced || first.isPhrase() || row.delimiter == '\t'
	fitFirst, _ := first.below(data, rows[1:])
	switch oneColumn := len(first.cells) == 1 && fitFirst == len(rows)-1 && guessing; {
	case oneColumn && !allFit && !signs: // some of its texts happen to hold a semicolon
		return false, nil
	case oneColumn:
		if allFit && signs && (!row.padded || numbers || row.spaced) {
			return true, nil
		}
	case first.filled > 1 && i > 1 && first.cut(data, &rows[1]) != nil: // two like rows are a table
		return false, nil
	case 2*fitting > len(below) && (numbers || row.spaced), allFit && first.filled == 1 && !row.padded:
		return true, nil
	}
	return false, errDoubtfulHeader(data, first, row)
}

func errDoubtfulHeader(data []byte, first, other *candidate) error {
	line := func(c *candidate) int {
		before := data[:c.start]
		return 1 + max(bytes.Count(before, []byte("\n")), bytes.Count(before, []byte("\r")))
	}
	return fmt.Errorf("CSV: the header could be line %d, %.40q, or below a title line %d, %.40q: set `header_row` to the right line",
		line(first), data[first.start:first.end], line(other), data[other.start:other.end])
}
