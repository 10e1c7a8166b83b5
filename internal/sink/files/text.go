package files

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/value"
)

// textFile takes staged rows as they are.
type textFile struct{ io.Writer }

func (textFile) Close() error { return nil }

func beginJSONLines(file io.Writer, _ []Column) (io.WriteCloser, error) { return textFile{file}, nil }

func appendJSONLine(dst []byte, row []value.Value) []byte {
	return append(value.AppendJSON(dst, row[0]), '\n')
}

func beginCSV(file io.Writer, columns []Column) (io.WriteCloser, error) {
	names := make([]value.Value, len(columns))
	for i, column := range columns {
		names[i] = value.Text(column.Name)
	}
	_, err := file.Write(appendCSVRow(nil, names))
	return textFile{file}, err
}

// appendCSVRow quotes all text, which encoding/csv cannot: that is what tells empty text from NULL.
func appendCSVRow(dst []byte, row []value.Value) []byte {
	for i, v := range row {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch v.Kind() {
		case value.KindNull:
			if len(row) == 1 {
				dst = appendCell(dst, "") // readers pass over an empty line
			}
		case value.KindText:
			dst = appendCell(dst, validText(v.Text()))
		case value.KindRecord, value.KindArray:
			dst = appendCell(dst, v.String())
		default:
			dst = value.AppendPlain(dst, v)
		}
	}
	return append(dst, '\n')
}

// formulaStarts are the characters with which a spreadsheet takes a cell for a formula, quoted or not.
const formulaStarts = "=+-@＝＋－＠"

func appendCell(dst []byte, text string) []byte {
	dst = append(dst, '"')
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace)); strings.ContainsRune(formulaStarts, first) {
		dst = append(dst, '\'')
	}
	return append(append(dst, strings.ReplaceAll(text, `"`, `""`)...), '"')
}
