package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

const (
	batchRows  = 4096
	batchBytes = 8 << 20
	// callTimeout ends a call to a server that has frozen, or to a lock that a frozen instance holds.
	callTimeout = time.Minute
	// memoryOfRows is how long a deleted or dropped row is remembered: Kafka's default retention, and so how far back a
	// replay or a backfill usually reaches.
	memoryOfRows = 7 * 24 * time.Hour
)

// writing is what appends and upserts share.
type writing struct {
	options *Options
	pool    *pgxpool.Pool
	output  sink.Output
	writer  sink.Writer
	log     *slog.Logger
	table   *table // nil before the first write
	sweptAt time.Time

	encoded []byte // each row's JSON after a comma, or its cells
	cells   []cell
	arrays  []byte // of the batch that is being sent
	rows    []encodedRow
	fields  []value.Field
	names   []string // of the last row, and where they are in the table
	columns []int
	simple  bool // they all have simpleTypes
}

type encodedRow struct {
	start, end int
	columns    []int // shared by neighbours that have the same
	deletes    bool
	byColumn   bool // it is encoded as cells, from firstCell on
	firstCell  int
	unfit      string // why it cannot even be sent
}

func (w *writing) begin(ctx context.Context) (err error) {
	if w.encoded, w.cells, w.rows = w.encoded[:0], w.cells[:0], w.rows[:0]; w.table == nil {
		w.table, err = w.options.describe(ctx, w.pool, w.output.Columns)
	}
	return err
}

// gather puts a row in w.fields, with the mark of an incomplete result if the table has a column for it.
func (w *writing) gather(results *record.Results, row int) {
	w.fields = results.AppendFields(w.fields[:0], row)
	if last := len(w.fields) - 1; results.Versions[row].Trimmed && w.fields[last].Name == incompleteColumn && w.table.find(incompleteColumn) < 0 {
		w.fields = w.fields[:last]
	}
}

// add encodes w.fields under the table's names. A deletion is always JSON, of which the server converts only the id.
func (w *writing) add(deletes bool) *encodedRow {
	if !slices.EqualFunc(w.names, w.fields, func(name string, field value.Field) bool { return name == field.Name }) {
		w.names, w.columns = w.names[:0], nil
		for _, field := range w.fields {
			w.names, w.columns = append(w.names, string(value.UnsafeBytes(field.Name))), append(w.columns, w.table.find(field.Name))
		}
		w.simple = w.table.allSimple(w.columns)
	}
	row := encodedRow{start: len(w.encoded), columns: w.columns, deletes: deletes, byColumn: w.simple && !deletes, firstCell: len(w.cells)}
	for i, column := range w.columns {
		switch {
		case column < 0:
			row.unfit = fmt.Sprintf("the table %s has no column %q", w.options.Table, w.names[i])
		case slices.Index(w.columns, column) < i:
			row.unfit = fmt.Sprintf("two of the row's columns are both %q in the table", w.table.columns[column].Name)
		default:
			w.fields[i].Name = w.table.columns[column].Name
		}
	}
	if len(w.columns) == 0 {
		row.unfit = "the row has no columns"
	}
	if row.byColumn {
		w.addCells()
	} else {
		w.encoded = value.AppendJSON(append(w.encoded, ','), value.Record(w.fields))
	}
	row.end = len(w.encoded)
	w.rows = append(w.rows, row)
	return &w.rows[len(w.rows)-1]
}

// send hands try the rows from first on, in batches of rows that have the same columns and operation.
func (w *writing) send(first int, stop bool, try func(like *encodedRow, batch []any) error) (rejections []sink.Rejection, _ error) {
	var end int
	for ; first < len(w.rows) && (!stop || len(rejections) == 0); first = end {
		like := &w.rows[first]
		if end = first + 1; like.unfit != "" {
			rejections = append(rejections, sink.Rejection{Row: first, Reason: like.unfit})
			continue
		}
		for end < min(len(w.rows), first+batchRows) && w.rows[end].end-like.start < batchBytes && like.goesWith(&w.rows[end]) {
			end++
		}
		more, err := sink.Bisect(first, end, stop, func(first, end int) (string, error) {
			return refusalIn(try(like, w.parameters(first, end)))
		})
		if err != nil {
			return nil, err
		}
		rejections = append(rejections, more...)
	}
	return rejections, nil
}

func (r *encodedRow) goesWith(other *encodedRow) bool {
	return other.unfit == "" && other.deletes == r.deletes && slices.Equal(other.columns, r.columns)
}

// Verify has nothing to confirm, since each write has committed. It clears away what has expired, once an hour.
func (w *writing) Verify(ctx context.Context) error {
	if w.table == nil || time.Since(w.sweptAt) < time.Hour {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := w.pool.Exec(ctx, "DELETE FROM "+w.table.state+" WHERE expires < now()")
	if err == nil {
		w.sweptAt = time.Now()
	}
	return classify(err)
}

func (*writing) Close() {}
