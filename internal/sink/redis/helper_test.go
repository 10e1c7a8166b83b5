package redis

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

const epoch = value.UnixEpoch + 20_000*value.Day

var (
	live   = sink.Writer{Job: "fleet", Run: "fleet", Task: "0", Owner: "a", Generation: epoch}
	hashes = Options{Type: "hash", Prefix: "stats", ID: []string{"id"}}
)

type row struct {
	values  []value.Value
	order   record.RowOrder
	version record.ResultVersion
}

// at is a complete row, stamped the given number of seconds after epoch.
func at(second int, columns ...any) row {
	t := epoch + value.Time(second)*value.Second
	r := row{order: record.RowOrder{Time: t}, version: record.ResultVersion{AsOf: t, Finality: record.Complete}}
	for _, column := range columns {
		r.values = append(r.values, valueOf(column))
	}
	return r
}

func (r row) as(finality record.Finality, asOfSecond int, revision uint64) row {
	r.version = record.ResultVersion{AsOf: at(asOfSecond).order.Time, Finality: finality, Revision: revision}
	return r
}

func valueOf(column any) value.Value {
	switch c := column.(type) {
	case string:
		return value.Text(c)
	case int:
		return value.Bigint(int64(c))
	case float64:
		return value.Float(c)
	case value.Value:
		return c
	default:
		return value.Null
	}
}

func rowOf(pairs ...any) value.Value {
	var fields []value.Field
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, value.Field{Name: pairs[i].(string), Value: valueOf(pairs[i+1])})
	}
	return value.Record(fields)
}

// resultsOf takes the columns' names separated by spaces; "" means that each row is a record.
func resultsOf(names string, rows ...row) *record.Results {
	results := &record.Results{Rows: record.Batch{Width: 1}}
	if names != "" {
		results.Names = strings.Fields(names)
		results.Rows.Width = len(results.Names)
	}
	for _, r := range rows {
		results.Rows.Append(r.values, r.order)
		results.Versions = append(results.Versions, r.version)
	}
	return results
}

func write(t testing.TB, s sink.Sink, names string, rows ...row) {
	t.Helper()
	if rejected, err := s.Write(t.Context(), resultsOf(names, rows...), false); err != nil || len(rejected) > 0 {
		t.Fatalf("Write rejected %v, with error %v", rejected, err)
	}
}

func rejectedRows(t *testing.T, s sink.Sink, results *record.Results, stop bool) (rows []int, reasons string) {
	t.Helper()
	rejected, err := s.Write(t.Context(), results, stop)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rejected {
		rows, reasons = append(rows, r.Row), reasons+r.Reason+"\n"
	}
	return rows, reasons
}

func whenNegative(r value.Value) (bool, error) { return r.At("n").Bigint() < 0, nil }

type fields = map[string]string

// hashAt gives a hash without its stamps.
func hashAt(t *testing.T, conn *redisconn.Conn, key string) fields {
	t.Helper()
	hash, err := conn.Client.HGetAll(t.Context(), key).Result()
	if err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(hash, func(name, _ string) bool { return strings.HasPrefix(name, stampField) })
	return hash
}

// columnOf gives one field of each entry of a stream.
func columnOf(t *testing.T, conn *redisconn.Conn, stream, name string) (column []string) {
	t.Helper()
	entries, err := conn.Client.XRange(t.Context(), stream, "-", "+").Result()
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		text, _ := entry.Values[name].(string)
		column = append(column, text)
	}
	return column
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func expectMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}
