package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/objectstore"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

// memory is a store. Around, if set, stands round each request, and can fail it before or after it takes effect.
type memory struct {
	objects map[string][]byte
	around  func(request func()) error
}

func newMemory() *memory { return &memory{objects: map[string][]byte{}} }

func (m *memory) do(request func()) error {
	if m.around != nil {
		return m.around(request)
	}
	request()
	return nil
}

func (*memory) URL(name string) string { return "memory://" + name }

func (m *memory) Put(_ context.Context, name string, content []byte) error {
	return m.do(func() { m.objects[name] = append([]byte{}, content...) })
}

func (m *memory) PutFrom(ctx context.Context, name string, content io.Reader) error {
	all, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return m.Put(ctx, name, all)
}

func (m *memory) Get(_ context.Context, name string) (content []byte, err error) {
	if err = m.do(func() { content = m.objects[name] }); err == nil && content == nil {
		err = fs.ErrNotExist
	}
	return content, err
}

func (m *memory) List(_ context.Context, prefix string) (objects []objectstore.Object, err error) {
	err = m.do(func() {
		for _, name := range slices.Sorted(maps.Keys(m.objects)) {
			if strings.HasPrefix(name, prefix) {
				objects = append(objects, objectstore.Object{Name: name})
			}
		}
	})
	return objects, err
}

func (m *memory) Delete(_ context.Context, name string) error {
	return m.do(func() { delete(m.objects, name) })
}

// files names what a reader sees.
func (m *memory) files() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(name string) bool { return strings.HasPrefix(name, stagingRoot) })
}

// numbers gives the column n, which is the last, of every file.
func (m *memory) numbers(t *testing.T) (all []int64) {
	for _, name := range m.files() {
		content := m.objects[name]
		if strings.HasSuffix(name, ".parquet") {
			rows, err := parquet.Read[struct {
				N int64 `parquet:"n,optional"`
			}](bytes.NewReader(content), int64(len(content)))
			check(t, err)
			for _, row := range rows {
				all = append(all, row.N)
			}
			continue
		}
		for line := range strings.Lines(strings.TrimPrefix(string(content), `"id","n"`+"\n")) {
			var n int64
			_, err := fmt.Sscan(line[strings.LastIndexAny(line, ",:")+1:], &n)
			check(t, err)
			all = append(all, n)
		}
	}
	return all
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	errLost = errors.New("the connection was lost")
	idAndN  = sink.Output{Name: "out", Columns: []string{"id", "n"}, Kinds: []value.Kind{value.KindText, value.KindBigint}}
)

func optionsFor(format string) *Options {
	return &Options{Format: format, DateFormat: "yyyy-MM-dd", TimeFormat: "HH", RollEvery: time.Hour, RollSize: 1 << 30}
}

func open(t testing.TB, o *Options, store store, output sink.Output, owner any) *fileSink {
	s, err := o.newSink(store, output, sink.Writer{Run: "job", Task: "p0", Owner: fmt.Sprint(owner)}, slog.New(slog.DiscardHandler))
	check(t, err)
	return s
}

// resultsOf gives each row its position, in seconds, as its time.
func resultsOf(names []string, first int, rows ...[]value.Value) *record.Results {
	results := &record.Results{Names: names, Rows: record.Batch{Width: max(len(names), 1)}, First: uint64(first)}
	for i, row := range rows {
		results.Rows.Append(row, record.RowOrder{Time: value.UnixEpoch + value.Time(first+i)*value.Second})
		results.Versions = append(results.Versions, record.ResultVersion{Finality: record.Complete})
	}
	return results
}

func numbered(first, end int) *record.Results {
	var rows [][]value.Value
	for n := first; n < end; n++ {
		rows = append(rows, []value.Value{value.Text("k"), value.Bigint(int64(n))})
	}
	return resultsOf(idAndN.Columns, first, rows...)
}

func write(t testing.TB, s *fileSink, results *record.Results) {
	t.Helper()
	rejections, err := s.Write(t.Context(), results, true)
	if err != nil || rejections != nil {
		t.Fatal(rejections, err)
	}
	check(t, s.Verify(t.Context()))
}

func expectRows(t *testing.T, m *memory, end int) {
	t.Helper()
	got := slices.Sorted(slices.Values(m.numbers(t)))
	if len(got) != end || len(slices.Compact(slices.Clone(got))) != end || end > 0 && got[end-1] != int64(end-1) {
		t.Fatalf("the files %v hold %v, want each of %d rows once", m.files(), got, end)
	}
}

func TestConformance(t *testing.T) {
	for _, format := range Formats() {
		t.Run(format, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Harness {
				m, o := newMemory(), optionsFor(format)
				o.RollEvery = 0
				h := sinktest.Harness{
					Appends: true,
					Open:    func(writer sink.Writer) sink.Sink { return open(t, o, m, idAndN, writer.Owner) },
					Read:    func() []int64 { return m.numbers(t) },
					LoseReply: func() {
						before := len(m.files())
						m.around = func(request func()) error {
							if request(); len(m.files()) == before {
								return nil
							}
							m.around = nil
							return errLost
						}
					},
				}
				if format != "jsonl" && strings.Contains(t.Name(), "rejected") {
					// The suite's good id is text, which only a text column takes, and such a column takes anything.
					o.Schema, h.Unfit = []Column{{"id", value.KindBit}}, new(value.Bigint(2))
					h.Open = func(writer sink.Writer) sink.Sink { return textAsBit{open(t, o, m, idAndN, writer.Owner)} }
				}
				return h
			})
		})
	}
}

type textAsBit struct{ *fileSink }

func (s textAsBit) Write(ctx context.Context, results *record.Results, stop bool) ([]sink.Rejection, error) {
	for i := range results.Rows.Len() {
		if row := results.Rows.Row(i); row[0].Kind() == value.KindText {
			row[0] = value.Bit(true)
		}
	}
	return s.fileSink.Write(ctx, results, stop)
}

// Owners take over from each other at any request, requests fail before or after they take effect,
// and former owners wake in the middle of what they were doing. Each replays from the last checkpoint.
func TestEachRowIsWrittenOnceWhateverTheOwnersDo(t *testing.T) {
	const rows = 200
	for seed := range uint64(300) {
		random, m, checkpoint := rand.New(rand.NewPCG(seed, 0)), newMemory(), 0
		o := optionsFor("jsonl")
		o.Path, o.TimeFormat, o.RollSize = "{time}", "mm", 400
		own := func(name int) iter.Seq[struct{}] {
			return func(yield func(struct{}) bool) {
				view := &memory{objects: m.objects, around: func(request func()) error {
					fate := random.IntN(30)
					if !yield(struct{}{}) {
						panic(errLost) // the process is killed
					}
					if fate > 0 {
						request()
					}
					if fate < 2 {
						return errLost
					}
					return nil
				}}
				defer func() {
					if killed := recover(); killed != nil && killed != any(errLost) {
						panic(killed)
					}
				}()
				s, next := open(t, o, view, idAndN, name), checkpoint
				s.now = func() time.Time { return time.Unix(random.Int64N(4500), 0) }
				succeeds := func(call func() error) bool {
					err := call()
					for errors.Is(err, errLost) {
						err = call()
					}
					if err != nil && !errors.Is(err, sink.ErrRolledBack) {
						t.Errorf("seed %d: %v", seed, err)
					}
					return err == nil
				}
				for next < rows {
					batch := numbered(next, min(next+1+random.IntN(15), rows))
					if !succeeds(func() error { _, err := s.Write(t.Context(), batch, true); return err }) {
						return
					}
					if next += batch.Rows.Len(); random.IntN(2) == 0 {
						if !succeeds(func() error { return s.Verify(t.Context()) }) {
							return
						}
						checkpoint = max(checkpoint, next)
					}
				}
			}
		}
		var owners []func() (struct{}, bool)
		var kills []func()
		seen := map[string][]byte{}
		for range 60 {
			if len(owners) == 0 || random.IntN(3) == 0 {
				step, kill := iter.Pull(own(len(owners)))
				owners, kills = append(owners, step), append(kills, kill)
			}
			for step, n := owners[max(len(owners)-1-random.IntN(4)*random.IntN(2), 0)], random.IntN(20); n > 0; n-- {
				step()
				for _, name := range m.files() {
					if before, ok := seen[name]; ok && !bytes.Equal(before, m.objects[name]) {
						t.Fatalf("seed %d: %s changed after a reader could see it", seed, name)
					}
					seen[name] = m.objects[name]
				}
			}
		}
		last := open(t, o, m, idAndN, "last")
		write(t, last, numbered(checkpoint, rows))
		check(t, last.Finish(t.Context()))
		for i, step := range owners {
			for range 50 {
				step()
			}
			kills[i]()
		}
		expectRows(t, m, rows)
	}
}

func TestAFileStaysOpenAcrossCheckpointsAndOwnersAndRollsWhenQuiet(t *testing.T) {
	m, o, now := newMemory(), optionsFor("parquet"), time.Now()
	var s *fileSink
	for n := range 300 {
		if n%100 == 0 {
			s = open(t, o, m, idAndN, n)
			s.now = func() time.Time { return now }
		}
		write(t, s, numbered(n, n+1))
	}
	if expectRows(t, m, 0); len(m.objects) != 5 {
		t.Errorf("want a claim, a state and a piece for each of three owners, got %v", slices.Collect(maps.Keys(m.objects)))
	}
	now = now.Add(o.RollEvery)
	check(t, s.Verify(t.Context()))
	if expectRows(t, m, 300); len(m.files()) != 1 || len(m.objects) != 3 {
		t.Errorf("want one file, a claim and a state, got %v", slices.Collect(maps.Keys(m.objects)))
	}
}

func TestLargeFilesRollBySize(t *testing.T) {
	m, o := newMemory(), optionsFor("jsonl")
	o.RollSize = heldBytes + 1000
	s := open(t, o, m, idAndN, 1)
	for n := 0; n < 250_000; n += 2000 {
		_, err := s.Write(t.Context(), numbered(n, n+2000), true)
		check(t, err)
	}
	if names := m.files(); len(names) != 1 || int64(len(m.objects[names[0]]))/100 != o.RollSize/100 {
		t.Fatalf("want one file of %d bytes, got %v", o.RollSize, names)
	}
	check(t, s.Finish(t.Context()))
	expectRows(t, m, 250_000)
}

func TestOpenFilesOutliveAnEditAndAReset(t *testing.T) {
	m := newMemory()
	write(t, open(t, optionsFor("parquet"), m, idAndN, 1), numbered(0, 3))
	edited := open(t, optionsFor("csv"), m, idAndN, 2)
	write(t, edited, numbered(3, 5))
	expectRows(t, m, 3)
	check(t, forget(t.Context(), m, "job"))
	if expectRows(t, m, 5); len(m.objects) != 2 {
		t.Errorf("want only two files, got %v", slices.Collect(maps.Keys(m.objects)))
	}
	if err := edited.Finish(t.Context()); !errors.Is(err, sink.ErrRolledBack) {
		t.Errorf("the owner from before the reset got %v", err)
	}
}

func TestADamagedPieceStopsTheJobAndItsRemedyWorks(t *testing.T) {
	for _, content := range [][]byte{nil, []byte("junk")} {
		m, o := newMemory(), optionsFor("jsonl")
		s := open(t, o, m, idAndN, 1)
		write(t, s, numbered(0, 3))
		m.objects[s.staging.folder+s.state.Files[0].Pieces[0].Name] = content
		if err := s.Finish(t.Context()); !retry.IsPermanent(err) || !strings.HasSuffix(err.Error(), "delete "+m.URL(s.staging.folder)) {
			t.Fatalf("got %v", err)
		}
		clear(m.objects)
		s = open(t, o, m, idAndN, 2)
		write(t, s, numbered(3, 4))
		if check(t, s.Finish(t.Context())); !slices.Equal(m.numbers(t), []int64{3}) {
			t.Errorf("got %v", m.numbers(t))
		}
	}
}

func TestRowsGoToTheFolderOfTheirTime(t *testing.T) {
	m, o := newMemory(), optionsFor("csv")
	o.Path, o.DateFormat = "day={date}/{TIME}", "yyyy/MM/d"
	s, rows := open(t, o, m, idAndN, 1), numbered(0, 4)
	rows.Rows.Orders[1].Time += 47 * value.Hour
	rows.Rows.Orders[2].Time += 59 * value.Minute
	rows.Versions[3].Trimmed = true
	write(t, s, rows)
	check(t, s.Finish(t.Context()))
	want := []string{
		"day=1970/01/1/00/" + s.stem + "000000000000000.csv", "day=1970/01/1/00/" + s.stem + "000000000000003-incomplete.csv",
		"day=1970/01/2/23/" + s.stem + "000000000000001.csv",
	}
	if !slices.Equal(m.files(), want) || !slices.Equal(m.numbers(t), []int64{0, 2, 3, 1}) {
		t.Errorf("got %v with %v", m.files(), m.numbers(t))
	}
}

func TestTextInACSVStaysText(t *testing.T) {
	m, output := newMemory(), sink.Output{Columns: []string{"=a", "b"}}
	s, text := open(t, optionsFor("csv"), m, output, 1), value.Text
	write(t, s, resultsOf(output.Columns, 0,
		[]value.Value{text("=1+1"), text(" \t@SUM(A1)")}, []value.Value{text("-5"), value.Bigint(-5)}, []value.Value{text(""), value.Null},
		[]value.Value{text("a,\"b\"\n"), text("\xc8")}, []value.Value{value.Array([]value.Value{text("x")}), value.Datetime(value.UnixEpoch)}))
	check(t, s.Finish(t.Context()))
	want := `"'=a","b"` + "\n\"'=1+1\",\"' \t@SUM(A1)\"\n" + `"'-5",-5
"",
"a,""b""
","\xc8"
"[""x""]",1970-01-01T00:00:00.0000000Z
`
	if got := string(m.objects[m.files()[0]]); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestARowMustFitTheSchema(t *testing.T) {
	o := optionsFor("parquet")
	o.Schema = []Column{{"n", value.KindBigint}, {"f", value.KindFloat}, {"at", value.KindDatetime}, {"id", value.KindText}}
	s := open(t, o, newMemory(), sink.Output{}, 1)
	for _, c := range []struct {
		name   string
		v      value.Value
		reason string
	}{
		{"N", value.Float(6), ""}, {"n", value.Float(6.5), "cannot hold the float 6.5"}, {"n", value.Float(1 << 63), "cannot hold"},
		{"n", value.Text("6"), "cannot hold"}, {"f", value.Bigint(6), ""}, {"f", value.Bigint(1<<53 + 1), "cannot hold"},
		{"at", value.Text("2027-01-04T10:00:00Z"), ""}, {"at", value.Text("soon"), "cannot hold"}, {"id", value.Bigint(7), ""},
		{"other", value.Null, ""}, {"other", value.Bit(true), `no column "other"`},
	} {
		reason := s.prepare(resultsOf(nil, 0, []value.Value{value.Record([]value.Field{{Name: c.name, Value: c.v}})}), 0)
		if !strings.Contains(reason, c.reason) || (reason == "") != (c.reason == "") {
			t.Errorf("%s = %s: got %q, want %q", c.name, c.v, reason, c.reason)
		}
	}
}

// BenchmarkFiles writes rows of five columns to a directory, with a checkpoint every million, and rolls the last file.
func BenchmarkFiles(b *testing.B) {
	const batch = 2000
	output := sink.Output{
		Columns: []string{"device", "at", "n", "mean", "status"},
		Kinds:   []value.Kind{value.KindText, value.KindDatetime, value.KindBigint, value.KindFloat, value.KindText},
	}
	var rows [][]value.Value
	for i := range batch {
		rows = append(rows, []value.Value{value.Text(fmt.Sprint("device-", i)), value.Null, value.Null, value.Null, value.Text("running")})
	}
	for _, format := range Formats() {
		b.Run(format, func(b *testing.B) {
			store, err := objectstore.Open(objectstore.Options{URL: "file://" + b.TempDir()})
			check(b, err)
			o := optionsFor(format)
			o.Path, o.RollSize = "{date}", 128e6
			s, results, began := open(b, o, store, output, 1), resultsOf(output.Columns, 0, rows...), userSeconds(b)
			for range b.N {
				for i := range batch {
					row := results.Rows.Row(i)
					row[1], row[2], row[3] = value.Datetime(value.UnixMilli(int64(results.First)+int64(i))), value.Bigint(rand.Int64N(1000)), value.Float(rand.Float64())
				}
				_, err := s.Write(b.Context(), results, true)
				check(b, err)
				if results.First += batch; results.First%1e6 == 0 {
					check(b, s.Verify(b.Context()))
				}
			}
			check(b, s.Finish(b.Context()))
			b.ReportMetric(float64(results.First)/(userSeconds(b)-began), "rows/user-s")
		})
	}
}

func userSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano()).Seconds()
}
