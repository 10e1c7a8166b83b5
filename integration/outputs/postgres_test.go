package outputs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tidemark/integration/testbed"
	"tidemark/internal/credential"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/sink/postgres"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

type postgresOutput struct {
	postgres.Options
	servers sink.Servers
	output  sink.Output
}

func connect(t testing.TB, server *testbed.Postgres, table string, columns []string, id ...string) *postgresOutput {
	o := &postgresOutput{
		postgres.Options{Server: &postgres.Server{URL: credential.Secret(server.URL)}, Table: table, ID: id},
		sink.Servers{Own: map[any]sink.Connection{}, Log: slog.New(slog.DiscardHandler)}, sink.Output{Name: "out", Columns: columns},
	}
	testbed.Check(t, o.Connect(t.Context(), o.servers))
	t.Cleanup(o.servers.Own[o.Server].Close)
	return o
}

func (o *postgresOutput) open(writer sink.Writer) sink.Sink {
	s, _ := o.Open(o.servers, o.output, writer)
	return s
}

func column[T any](t testing.TB, server *testbed.Postgres, query string) []T {
	rows, _ := server.Pool.Query(t.Context(), query)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	testbed.Check(t, err)
	return values
}

// lossy reports a failure for a write that has committed.
type lossy struct {
	sink.Sink
	lose *bool
}

func (l lossy) Write(ctx context.Context, results *record.Results, stop bool) ([]sink.Rejection, error) {
	rejections, err := l.Sink.Write(ctx, results, stop)
	if *l.lose {
		*l.lose = false
		return nil, errors.New("the reply was lost")
	}
	return rejections, err
}

func resultsOf(names []string, first int, rows ...[]value.Value) *record.Results {
	results := &record.Results{Names: names, Rows: record.Batch{Width: len(rows[0])}, First: uint64(first)}
	for i, row := range rows {
		at := value.UnixEpoch + value.Time(first+i)
		results.Rows.Append(row, record.RowOrder{Time: at})
		results.Versions = append(results.Versions, record.ResultVersion{AsOf: at, Finality: record.Complete})
	}
	return results
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t)
	for name, id := range map[string][]string{"upserts": {"id"}, "appends": nil} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Harness {
				server.Exec(t, "DROP TABLE IF EXISTS rows, tidemark_state; CREATE TABLE rows (turn serial, id varchar(4), n bigint, _stamp text)")
				if id != nil {
					server.Exec(t, "CREATE UNIQUE INDEX ON rows (id)")
				}
				o, lose := connect(t, server, "rows", []string{"id", "n"}, id...), false
				return sinktest.Harness{
					Appends: id == nil, Unfit: new(value.Text("too long")), LoseReply: func() { lose = true },
					Open: func(writer sink.Writer) sink.Sink { return lossy{o.open(writer), &lose} },
					Read: func() []int64 { return column[int64](t, server, "SELECT n FROM rows ORDER BY turn") },
				}
			})
		})
	}

	t.Run("each statement that a refusal offers works", func(t *testing.T) {
		server.Exec(t, "CREATE SCHEMA sales")
		follow := func(o *postgresOutput, want string) {
			err := o.Check(t.Context(), o.servers, o.output)
			if !retry.IsPermanent(err) || !strings.Contains(err.Error(), ": "+want) {
				t.Fatalf("want %s, got %v", want, err)
			}
			server.Exec(t, err.Error()[strings.Index(err.Error(), want):])
			testbed.Check(t, o.Check(t.Context(), o.servers, o.output))
		}
		follow(connect(t, server, "sales.totals", []string{"shopId", "order"}, "shopId"), "CREATE TABLE")
		follow(connect(t, server, "sales.totals", []string{"shopId", "order", "net sum"}, "shopId"), "ALTER TABLE")
		follow(connect(t, server, "sales.totals", []string{"shopId", "order"}, "shopId", "order"), "CREATE UNIQUE INDEX")
	})

	t.Run("values and names stay data", func(t *testing.T) {
		server.Exec(t, `CREATE TABLE typed (id text PRIMARY KEY, "a""; DROP" numeric(40), at timestamp, ok boolean, doc jsonb, list int[], _stamp text)`)
		const nasty = `'); DROP TABLE typed; -- \ "`
		field := func(name string, v value.Value) value.Field { return value.Field{Name: name, Value: v} }
		row := func(fields ...value.Field) []value.Value { return []value.Value{value.Record(fields)} }
		rejected, err := connect(t, server, "typed", nil, "ID").open(sink.Writer{}).Write(t.Context(), resultsOf(nil, 0,
			row(field("Id", value.Text(nasty)), field(`a"; DROP`, value.Text("123456789012345678901234567890")), field("at", value.Datetime(value.UnixEpoch)),
				field("ok", value.Bit(true)), field("doc", value.Record([]value.Field{field("k", value.Float(0.5))})), field("list", value.Array([]value.Value{value.Bigint(1)}))),
			row(field("id", value.Text("b")), field(nasty, value.Null)),
			row(field("id", value.Null)),
			row(field("id", value.Text("nul \x00"))),
			row(field("id", value.Text("c")), field("ok", value.Bit(false))),
			row(field("id", value.Text("c"))),
		), false)
		got := column[string](t, server, `SELECT concat_ws('|', id, "a""; DROP", at, ok, doc, list) FROM typed ORDER BY id`)
		if want := []string{nasty + `|123456789012345678901234567890|1970-01-01 00:00:00|t|{"k": 0.5}|{1}`, "c"}; err != nil || len(rejected) != 3 || !slices.Equal(got, want) {
			t.Errorf("got %q, rejecting %v: %v", got, rejected, err)
		}
	})

	// A column of another type makes the batch travel as JSON.
	t.Run("both forms of a batch store and refuse the same", func(t *testing.T) {
		values := []value.Value{
			value.Null, value.Text(""), value.Text("null"), value.Text("7"), value.Text(`a"b\ {c,} é` + "\n"), value.Text("nul \x00"), value.Bigint(-1 << 40),
			value.Float(0.1), value.Float(2), value.Bit(true), value.Datetime(value.UnixEpoch + 1), value.Array([]value.Value{value.Text("x")}),
		}
		for _, kind := range []string{"text", "boolean", "integer", "bigint", "real", "numeric", "date", "timestamp", "timestamptz"} {
			var stored [2][]string
			for i, other := range []string{"text", "varchar(9)"} {
				table, names := fmt.Sprint("forms_", kind, i), []string{"id", "v", "other"}
				server.Exec(t, fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s, other %s, _stamp text)", table, kind, other))
				var rows [][]value.Value
				for id, v := range values {
					rows = append(rows, []value.Value{value.Bigint(int64(id)), v, value.Null})
				}
				_, err := connect(t, server, table, names, "id").open(sink.Writer{Updating: true}).Write(t.Context(), resultsOf(names, 0, rows...), false)
				testbed.Check(t, err)
				stored[i] = column[string](t, server, "SELECT ROW(id, v)::text FROM "+table+" ORDER BY id")
			}
			if len(stored[0]) < 2 || !slices.Equal(stored[0], stored[1]) {
				t.Errorf("%s: by column %q, as JSON %q", kind, stored[0], stored[1])
			}
		}
	})

	t.Run("a wrong password is named and not shown", func(t *testing.T) {
		for _, url := range []string{strings.Replace(server.URL, testbed.Password, "hunter2", 1), "postgres://u:hunter2/x%@h:port"} {
			o := postgres.Options{Server: &postgres.Server{URL: credential.Secret(url)}}
			servers := sink.Servers{Own: map[any]sink.Connection{}}
			err := o.Connect(t.Context(), servers)
			if !retry.IsPermanent(err) || !strings.Contains(err.Error(), "password") || strings.Contains(err.Error()+o.Destination(), "hunter2") {
				t.Errorf("got %v", err)
			}
			for _, pool := range servers.Own {
				pool.Close()
			}
		}
	})
}

// cpuSeconds is the time that this process and the server's sessions have run. It reads Linux's /proc.
func cpuSeconds(b *testing.B, server *testbed.Postgres) float64 {
	var own syscall.Rusage
	testbed.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	sessions := column[int64](b, server, `SELECT sum(split_part(pg_read_file('/proc/' || pid || '/schedstat'), ' ', 1)::bigint)::bigint
		FROM pg_stat_activity WHERE backend_type = 'client backend'`)
	return time.Duration(own.Utime.Nano() + own.Stime.Nano() + sessions[0]).Seconds()
}

// BenchmarkPostgres compares the output with the fastest plain upsert that one would write by hand.
func BenchmarkPostgres(b *testing.B) {
	const rows = 4096
	server, names := testbed.StartPostgres(b), []string{"device", "at", "n", "mean"}
	devices, counts, means := make([]string, rows), make([]int64, rows), make([]float64, rows)
	for i := range rows {
		devices[i], counts[i], means[i] = fmt.Sprint("device-", i), int64(i), float64(i)/7
	}
	measure := func(name string, write func(round int) error) {
		b.Run(name, func(b *testing.B) {
			server.Exec(b, "DROP TABLE IF EXISTS stats; CREATE TABLE stats (device text, at timestamptz, n bigint, mean float8, _stamp text, PRIMARY KEY (device, at))")
			round, began := 0, cpuSeconds(b, server)
			for ; b.Loop(); round++ {
				testbed.Check(b, write(round))
			}
			b.ReportMetric(float64(round*rows)/b.Elapsed().Seconds(), "rows/s")
			b.ReportMetric(float64(round*rows)/(cpuSeconds(b, server)-began), "rows/CPU-s")
		})
	}
	measure("by hand", func(round int) error {
		_, err := server.Pool.Exec(b.Context(), `INSERT INTO stats SELECT * FROM unnest($1::text[], $2::timestamptz[], $3::bigint[], $4::float8[])
			ON CONFLICT (device, at) DO UPDATE SET n = excluded.n, mean = excluded.mean`, devices, slices.Repeat([]time.Time{time.Unix(int64(round), 0)}, rows), counts, means)
		return err
	})
	s := connect(b, server, "stats", names, "device", "at").open(sink.Writer{})
	batch := make([][]value.Value, rows)
	for i := range batch {
		batch[i] = []value.Value{value.Text(devices[i]), value.Null, value.Bigint(counts[i]), value.Float(means[i])}
	}
	results := resultsOf(names, 0, batch...)
	measure("output", func(round int) error {
		for i := range rows {
			results.Rows.Row(i)[1] = value.Datetime(value.UnixMilli(int64(round) * 1000))
		}
		_, err := s.Write(b.Context(), results, false)
		return err
	})
}
