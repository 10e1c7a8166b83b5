package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tidemark/internal/value"
)

// A batch travels in one of two forms, and the server converts either to the table's types. A JSON array suits every
// type, but costs the server a third more than the insert alone. An array of text for each column costs far less, and
// means the same for simpleTypes. It would not for others: a cast to varchar(4) cuts a longer text short, for one.
var simpleTypes = []string{
	"text", "character varying", "uuid", "boolean", "smallint", "integer", "bigint", "real", "double precision", "numeric",
	"date", "timestamp with time zone", "timestamp without time zone",
}

func (t *table) allSimple(columns []int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || !slices.Contains(simpleTypes, t.columns[i].Type) })
}

// cell is where one value's text lies in writing.encoded.
type cell struct {
	start, end int
	null       bool
}

// addCells encodes w.fields as the texts that the server would take from their JSON.
func (w *writing) addCells() {
	for _, field := range w.fields {
		start := len(w.encoded)
		w.encoded = value.AppendJSON(w.encoded, field.Value)
		text := w.encoded[start:]
		c := cell{start, len(w.encoded), string(text) == "null"}
		if text[0] == '"' && bytes.IndexByte(text, '\\') < 0 {
			c.start, c.end = c.start+1, c.end-1
		} else if text[0] == '"' {
			var plain string
			_ = json.Unmarshal(text, &plain) // we have just written it
			w.encoded = append(w.encoded[:start], plain...)
			c.end = len(w.encoded)
		}
		w.cells = append(w.cells, c)
	}
}

// parameters gives the rows from first to end, which have the same columns and form.
func (w *writing) parameters(first, end int) []any {
	like := &w.rows[first]
	if !like.byColumn {
		return []any{slices.Concat([]byte("["), w.encoded[like.start+1:w.rows[end-1].end], []byte("]"))}
	}
	arrays := make([]any, len(like.columns))
	w.arrays = w.arrays[:0]
	for column := range arrays {
		start := len(w.arrays)
		// One dimension, which may hold nulls, of that type and length, counted from 1.
		for _, word := range [...]uint32{1, 1, pgtype.TextOID, uint32(end - first), 1} {
			w.arrays = binary.BigEndian.AppendUint32(w.arrays, word)
		}
		for row := first; row < end; row++ {
			if c := w.cells[w.rows[row].firstCell+column]; c.null {
				w.arrays = binary.BigEndian.AppendUint32(w.arrays, math.MaxUint32)
			} else {
				w.arrays = append(binary.BigEndian.AppendUint32(w.arrays, uint32(c.end-c.start)), w.encoded[c.start:c.end]...)
			}
		}
		arrays[column] = textArray(w.arrays[start:])
	}
	return arrays
}

// textArray is a text[] in PostgreSQL's binary form. pgx would build that with an allocation for each element.
type textArray []byte

// textArrayCodec is pgx's own, and also takes a textArray.
type textArrayCodec struct{ pgtype.Codec }

func takeTextArrays(_ context.Context, conn *pgx.Conn) error {
	own, _ := conn.TypeMap().TypeForOID(pgtype.TextArrayOID)
	conn.TypeMap().RegisterType(&pgtype.Type{Name: own.Name, OID: own.OID, Codec: textArrayCodec{own.Codec}})
	return nil
}

func (c textArrayCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, v any) pgtype.EncodePlan {
	if _, ok := v.(textArray); ok && format == pgtype.BinaryFormatCode {
		return textArray(nil)
	}
	return c.Codec.PlanEncode(m, oid, format, v)
}

// Encode implements pgtype.EncodePlan.
func (textArray) Encode(v any, buf []byte) ([]byte, error) { return append(buf, v.(textArray)...), nil }

// source is the rows in a statement's first parameters, as r. Of a JSON array it takes only those columns.
func (t *table) source(columns []int, byColumn bool) string {
	if !byColumn {
		return "json_to_recordset($1) AS r(" + joinEach(columns, func(i int) string { return quoted(t.columns[i].Name) + " " + t.columns[i].Type }) + ")"
	}
	var parts []string
	for n, i := range columns {
		parts = append(parts, fmt.Sprintf("unnest($%d::text[])::%s AS %s", n+1, t.columns[i].Type, quoted(t.columns[i].Name)))
	}
	return "(SELECT " + strings.Join(parts, ", ") + ") AS r"
}
