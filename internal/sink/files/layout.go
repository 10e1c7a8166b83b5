package files

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"tidemark/internal/nocase"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// Column is a column of a file. A CSV column whose kind is KindNull takes any value.
type Column struct {
	Name string
	Kind value.Kind
}

// layout is what it takes to make a file of staged rows. It is stored with each open file, which can therefore be
// finished whatever the job file says by then.
type layout struct {
	Format  string
	Columns []Column
}

// fileFormat is one kind of file. Its name is also the extension.
type fileFormat struct {
	// appendRow adds a row as it is staged. It is given the values of the columns or, if there are none, one record.
	appendRow func(dst []byte, row []value.Value) []byte
	// begin gives a writer that takes whole staged rows, and is closed after the last.
	begin func(file io.Writer, columns []Column) (io.WriteCloser, error)
}

var fileFormats = map[string]fileFormat{
	"jsonl":   {appendJSONLine, beginJSONLines},
	"csv":     {appendCSVRow, beginCSV},
	"parquet": {appendParquetRow, beginParquet},
}

// Formats lists the kinds of file.
func Formats() []string { return slices.Sorted(maps.Keys(fileFormats)) }

func (o *Options) layoutOf(output sink.Output) (layout, error) {
	l := layout{Format: o.Format}
	switch {
	case o.Format == "jsonl":
		return l, nil
	case output.Columns == nil && o.Schema == nil:
		return l, fmt.Errorf("a %s file has fixed columns, and those of SELECT * can differ from row to row: "+
			"name them in the query, or list them in the output's schema, as in schema: {deviceId: nvarchar(max), temperature: float}", o.Format)
	case output.Columns == nil:
		l.Columns = o.Schema
		return l, nil
	}
	var unknown []string
	for i, name := range output.Columns {
		column := Column{Name: name}
		if at := nocase.Index(o.Traits().Columns, name); at >= 0 {
			column.Kind = o.Schema[at].Kind
		} else if o.Format == "parquet" {
			if column.Kind = output.Kinds[i]; column.Kind == value.KindNull {
				unknown = append(unknown, name)
			}
		}
		l.Columns = append(l.Columns, column)
	}
	if unknown != nil {
		return l, fmt.Errorf("a Parquet column has one type, and the query does not say that of %s: use CAST, or declare it in the output's schema, "+
			"as in schema: {%s: float}", strings.Join(unknown, ", "), unknown[0])
	}
	return l, nil
}

// arrange puts the fields of a record in the order of the columns, or says why it cannot.
func (l *layout) arrange(row []value.Value, fields []value.Field) (reason string) {
	clear(row)
	for i, field := range fields {
		at := i
		if i >= len(row) || l.Columns[i].Name != field.Name {
			at = slices.IndexFunc(l.Columns, func(c Column) bool { return strings.EqualFold(c.Name, field.Name) })
		}
		switch {
		case field.Value.IsNull():
		case at < 0:
			return fmt.Sprintf("the output's schema has no column %.80q", field.Name)
		case !row[at].IsNull():
			return fmt.Sprintf("two fields that differ only in case are both the column %s", l.Columns[at].Name)
		default:
			row[at] = field.Value
		}
	}
	return ""
}

// fit gives each value the kind of its column, or says why it cannot.
func (l *layout) fit(row []value.Value) (reason string) {
	for i, v := range row {
		if kind := l.Columns[i].Kind; v.Kind() != kind && kind != value.KindNull && !v.IsNull() {
			var fits bool
			if row[i], fits = convert(v, kind); !fits {
				return fmt.Sprintf("the column %s is of type %s, and cannot hold the %s %.80s", l.Columns[i].Name, kind, v.Kind(), v)
			}
		}
	}
	return ""
}

// convert changes a value's kind where that loses nothing. JSON has no other way to spell a datetime than as text,
// and does not tell 6 from 6.0.
func convert(v value.Value, to value.Kind) (_ value.Value, fits bool) {
	switch from := v.Kind(); {
	case to == value.KindText:
		return value.UnsafeText(value.AppendPlain(nil, v)), true
	case to == value.KindFloat && from == value.KindBigint:
		f := float64(v.Bigint())
		return value.Float(f), f < 1<<63 && int64(f) == v.Bigint()
	case to == value.KindBigint && from == value.KindFloat:
		f := v.Float()
		return value.Bigint(int64(f)), -1<<63 <= f && f < 1<<63 && float64(int64(f)) == f
	case to == value.KindBigint && from == value.KindBit:
		return value.Bigint(v.Bigint()), true
	case to == value.KindBit && from == value.KindBigint:
		return value.Bit(v.Bit()), v.Bigint() == 0 || v.Bigint() == 1
	case to == value.KindDatetime && from == value.KindText:
		t, valid := value.ParseTime(v.Text())
		return value.Datetime(t), valid
	}
	return v, false
}

// validText gives text as JSON would hold it. Readers refuse a whole file for one byte that is not UTF-8.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return value.SpellBytes(text)
}
