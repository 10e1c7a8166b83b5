package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// maxCells is four times what a spreadsheet holds in a row.
const maxCells = 1 << 16

var (
	errTooWide    = fmt.Errorf("CSV: the row has more than the limit of %d cells", maxCells)
	errOpenQuote  = errors.New("CSV: a quoted cell has no closing quote")
	errAfterQuote = errors.New(`CSV: text follows a closing quote (a quote inside a quoted cell is written "")`)
)

// dialect is how a file separates its cells.
type dialect struct {
	delimiter byte
	padded    bool // spaces follow each delimiter, as people type it, and are no part of a cell
}

// splitter cuts CSV rows into cells, as RFC 4180 has them. A line may end with LF, CRLF or CR.
// The standard library's reader would allocate for every row, and cannot stop at a block's end.
type splitter struct {
	dialect
	cells []string
}

// split reads the row at i, and gives the position of the line break, or the end of data, that ends it.
func (s *splitter) split(data []byte, i int, memory *format.Memory) (end int, err error) {
	for s.cells = s.cells[:0]; ; i++ {
		for s.padded && i < len(data) && data[i] == ' ' {
			i++
		}
		var cell []byte
		if start := i; i < len(data) && data[i] == '"' {
			if cell, i = quotedCell(data, i+1, memory); i < 0 {
				return len(data), errOpenQuote
			}
			if !s.endsCell(data, i) {
				return lineEnd(data, i), errAfterQuote
			}
		} else {
			for i = s.nearEnd(data, i); !s.endsCell(data, i); {
				i = s.nearEnd(data, i+1)
			}
			cell = data[start:i]
		}
		if len(s.cells) == maxCells {
			return lineEnd(data, i), errTooWide
		}
		s.cells = append(s.cells, value.UnsafeText(cell).Text())
		if i == len(data) || data[i] != s.delimiter {
			return i, nil
		}
	}
}

// nearEnd passes over text eight bytes at a time. It stops at a delimiter, at any byte up to a carriage return, or near the end.
func (s *splitter) nearEnd(data []byte, i int) int {
	const eachByte = 0x0101010101010101
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		others := word ^ uint64(s.delimiter)*eachByte
		if stops := ((others-eachByte)&^others | (word-('\r'+1)*eachByte)&^word) & (0x80 * eachByte); stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	return i
}

func (s *splitter) endsCell(data []byte, i int) bool {
	return i >= len(data) || data[i] == s.delimiter || data[i] == '\n' || data[i] == '\r'
}

func lineEnd(data []byte, i int) int {
	if n := bytes.IndexAny(data[i:], "\r\n"); n >= 0 {
		return i + n
	}
	return len(data)
}

func skipLineBreaks(data []byte, i int) int {
	for i < len(data) && (data[i] == '\n' || data[i] == '\r') {
		i++
	}
	return i
}

// quotedCell reads the cell whose contents begin at start, and gives the position past its closing quote, or -1.
func quotedCell(data []byte, start int, memory *format.Memory) (cell []byte, end int) {
	doubled := 0
	for end = start; ; end, doubled = end+1, doubled+1 {
		n := bytes.IndexByte(data[end:], '"')
		if n < 0 {
			return nil, -1
		}
		if end += n + 1; end == len(data) || data[end] != '"' {
			break
		}
	}
	if doubled == 0 {
		return data[start : end-1], end
	}
	cell = memory.Bytes(end - 1 - start - doubled)
	for to, from := 0, start; to < len(cell); to, from = to+1, from+1 {
		if cell[to] = data[from]; data[from] == '"' {
			from++
		}
	}
	return cell, end
}

// filled counts the cells that hold more than spaces, up to limit.
func filled(cells []string, limit int) (count int) {
	for _, cell := range cells {
		for i := range len(cell) {
			if cell[i] != ' ' && cell[i] != '\t' {
				count++
				break
			}
		}
		if count == limit {
			break
		}
	}
	return count
}
