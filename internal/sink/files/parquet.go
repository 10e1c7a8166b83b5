package files

import (
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/nocase"
	"tidemark/internal/value"
)

const (
	// rowGroupBytes of staged rows make a row group, which is held in memory until it is whole.
	rowGroupBytes = 32 << 20
	// batchRows are handed to the library together, a column at a time.
	batchRows = 512
)

// appendParquetRow stages values in their binary form, with records and arrays as JSON.
func appendParquetRow(dst []byte, row []value.Value) []byte {
	e := value.Encoder{Bytes: dst}
	for _, v := range row {
		switch v.Kind() {
		case value.KindText:
			v = value.Text(validText(v.Text()))
		case value.KindRecord, value.KindArray:
			v = value.Text(v.String())
		}
		e.Value(v)
	}
	return e.Bytes
}

func parquetType(kind value.Kind) parquet.Node {
	switch kind {
	case value.KindBigint:
		return parquet.Leaf(parquet.Int64Type)
	case value.KindFloat:
		return parquet.Leaf(parquet.DoubleType)
	case value.KindBit:
		return parquet.Leaf(parquet.BooleanType)
	case value.KindDatetime:
		return parquet.Timestamp(parquet.Microsecond) // nanoseconds reach only from 1677 to 2262, and Spark refuses them
	case value.KindText:
		return parquet.String()
	default:
		return parquet.JSON()
	}
}

// orderedGroup keeps columns in the query's order, where the library's sorts them by name.
type orderedGroup struct {
	parquet.Group
	names []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return nocase.Index(g.names, a.Name()) - nocase.Index(g.names, b.Name()) })
	return fields
}

type parquetFile struct {
	*parquet.Writer
	batch   [][]parquet.Value // for each column
	inGroup int
}

func beginParquet(file io.Writer, columns []Column) (io.WriteCloser, error) {
	group := orderedGroup{Group: parquet.Group{}}
	for _, column := range columns {
		group.Group[column.Name], group.names = parquet.Optional(parquetType(column.Kind)), append(group.names, column.Name)
	}
	// Snappy, plain values and version 1 pages are what every reader takes.
	writer := parquet.NewWriter(file, parquet.NewSchema("row", group), parquet.Compression(&parquet.Snappy),
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1))
	return &parquetFile{Writer: writer, batch: make([][]parquet.Value, len(columns))}, nil
}

// Write takes staged rows.
func (p *parquetFile) Write(staged []byte) (int, error) {
	for d := (value.Decoder{Bytes: staged}); len(d.Bytes) > 0; {
		for rows := 0; rows < batchRows && len(d.Bytes) > 0; rows++ {
			for i := range p.batch {
				p.batch[i] = append(p.batch[i], nextValue(&d, i))
			}
		}
		if d.Err() != nil {
			return 0, d.Err()
		}
		for i, column := range p.ColumnWriters() {
			if _, err := column.WriteRowValues(p.batch[i]); err != nil {
				return 0, err
			}
			p.batch[i] = p.batch[i][:0]
		}
	}
	if p.inGroup += len(staged); p.inGroup < rowGroupBytes {
		return len(staged), nil
	}
	p.inGroup = 0
	return len(staged), p.Flush()
}

// nextValue is Decoder.Value without the copy of each text.
func nextValue(d *value.Decoder, column int) (v parquet.Value) {
	switch value.Kind(d.Uint()) {
	case value.KindNull:
		return v.Level(0, 0, column)
	case value.KindBigint:
		v = parquet.Int64Value(d.Int())
	case value.KindBit:
		v = parquet.BooleanValue(d.Int() != 0)
	case value.KindFloat:
		v = parquet.DoubleValue(math.Float64frombits(d.Word()))
	case value.KindDatetime:
		v = parquet.Int64Value(int64(d.Time()/value.Microsecond - value.UnixEpoch/value.Microsecond))
	default:
		v = parquet.ByteArrayValue(d.Blob())
	}
	return v.Level(0, 1, column)
}
