package table_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/join"
	"tidemark/internal/table"
	"tidemark/internal/table/tabletest"
	"tidemark/internal/value"
)

func hour(n int) value.Time { return value.UnixEpoch + 20000*value.Day + value.Time(n)*value.Hour }

func planOf(t testing.TB, query, timeField string) *plan.Plan {
	p, err := plan.Build(query, plan.Options{
		Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, References: []string{"r"},
		Tables: map[string]plan.TableOptions{"r": {Key: []string{"id"}, Time: timeField}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// fixture is a topic whose rows have an id and a city.
type fixture struct {
	*tabletest.Topic
	t      *testing.T
	shared *table.Shared
}

func withTable(t *testing.T, format, timeField string, test func(f *fixture)) {
	p := planOf(t, "SELECT r.city FROM a JOIN r ON a.id = r.id", timeField)
	for _, newDisk := range []func() table.Disk{nil, func() table.Disk { return newFailingDisk(0) }} {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{Topic: &tabletest.Topic{NewDisk: newDisk}, t: t}
			f.shared = f.Table(table.NewSchema(p, p.References[0], format), format)
			defer f.shared.Close()
			test(f)
		})
	}
}

// put writes a row under a message key that is not its id's spelling.
func (f *fixture) put(partition, id int, city string, at int) {
	payload := fmt.Sprintf(`{"id":%d,"city":%q}`, id, city)
	if city == "" {
		payload = ""
	}
	f.Write(partition, fmt.Sprint("\x00key", id), payload, hour(at))
}

func (f *fixture) hold(reader *table.Reader) {
	if _, err := reader.Hold(f.t.Context(), true, func() error { return nil }); err != nil {
		f.t.Error(err)
	}
}

// expect checks the city of an id at hours 0, 1, 2 and so on. A dash is no row, and a question mark is not looked up.
func (f *fixture) expect(reader *table.Reader, id int, cities string) {
	f.t.Helper()
	var key operator.Key
	key.Add(1, value.Bigint(int64(id)))
	for at, want := range strings.Fields(cities) {
		got := "-"
		if row := reader.Find([]join.Lookup{{Key: key.View(), Time: hour(at)}}, nil)[0].Row; row != "" {
			got = (&value.Decoder{Bytes: []byte(row)}).Row()[0].Text()
		}
		if got != want && want != "?" {
			f.t.Errorf("id %d at hour %d is in %s, want %s", id, at, got, want)
		}
	}
}

func (f *fixture) open(horizon value.Time) *table.Reader {
	reader := f.shared.Open(horizon)
	f.hold(reader)
	return reader
}

func TestRowWrittenJustBeforeIsSeenAndOneWrittenAfterIsNot(t *testing.T) {
	withTable(t, "json", "", func(f *fixture) {
		reader := f.open(value.Beginning)
		f.put(0, 7, "Oslo", 1)
		f.put(2, 8, "Pune", 1) // in a new partition
		f.hold(reader)
		f.put(0, 7, "Lima", 2)
		f.put(0, 7, "", 3)
		f.open(value.Beginning)
		f.expect(reader, 7, "- Oslo Oslo Oslo")
		f.expect(reader, 8, "- Pune")
		f.hold(reader)
		f.expect(reader, 7, "- Oslo Lima -")
	})
}

func TestQuietTableCostsOneQuestionForAllWhoWait(t *testing.T) {
	withTable(t, "json", "", func(f *fixture) {
		f.put(0, 7, "Oslo", 0)
		f.IdleWait = time.Minute
		var readers []*table.Reader
		for range 16 {
			readers = append(readers, f.open(hour(0)))
		}
		before, _ := f.Counts()
		time.Sleep(3 * 24 * time.Hour)
		began := time.Now()
		var tasks sync.WaitGroup
		for _, reader := range readers {
			tasks.Go(func() {
				f.hold(reader)
				f.expect(reader, 7, "Oslo")
			})
		}
		tasks.Wait()
		// Those who come while the first question is under way need a second, and may have asked for a third.
		if questions, opens := f.Counts(); questions-before > 3 || opens != 1 || time.Since(began) > 2*time.Millisecond {
			f.t.Errorf("%d questions in %s, and the topic was opened %d times", questions-before, time.Since(began), opens)
		}
	})
}

func TestOldestRowLeftStandsInOnlyWhereCompactionMayHaveLostOne(t *testing.T) {
	withTable(t, "json", "", func(f *fixture) {
		f.put(0, 1, "Bern", 2)
		f.put(0, 7, "Oslo", 0)
		f.put(0, 8, "Pune", 0)
		f.put(0, 7, "Lima", 2)
		f.put(0, 8, "", 1)
		f.Compact()
		f.put(0, 7, "", 3)
		f.put(0, 7, "Riga", 5)
		reader := f.open(value.Beginning)
		f.put(0, 9, "Doha", 2)
		f.hold(reader)
		f.expect(reader, 1, "- - Bern")
		f.expect(reader, 7, "Lima Lima Lima - - Riga")
		f.expect(reader, 8, "- - -")
		f.expect(reader, 9, "- - Doha")
	})
}

func TestKeyThatMovedToAnotherPartitionGoesByTime(t *testing.T) {
	withTable(t, "json", "", func(f *fixture) {
		f.put(1, 7, "Oslo", 0)
		f.put(0, 7, "", 2)
		f.put(1, 8, "Pune", 0)
		f.put(1, 8, "", 1)
		f.put(0, 8, "Lima", 2)
		reader := f.open(value.Beginning)
		f.expect(reader, 7, "Oslo Oslo -")
		f.expect(reader, 8, "Pune - Lima")
	})
}

func TestMemoryFollowsTheTableAndATaskFromBehindHasItReadAgain(t *testing.T) {
	withTable(t, "json", "", func(f *fixture) {
		f.put(0, 7, "Oslo", 0)
		reader := f.open(hour(0))
		one := reader.Share()
		for id := range 500 {
			f.put(0, 7, "Lima", 1)
			f.put(0, 100+id, "Pune", 1)
			f.put(0, 100+id, "", 2)
		}
		f.put(0, 7, "Riga", 3)
		f.hold(reader)
		f.expect(reader, 7, "Oslo Lima Lima Riga")
		reader.Release(hour(4))
		time.Sleep(2 * time.Second)
		if size := reader.Share(); size != one && f.NewDisk == nil {
			f.t.Errorf("one row takes %d bytes, where it took %d before its history", size, one)
		}
		f.open(hour(4) - value.Minute)
		if _, opens := f.Counts(); opens != 1 {
			f.t.Error("a task that is a little behind had the topic read again")
		}
		behind := f.open(hour(0))
		f.expect(behind, 7, "Oslo Lima Lima Riga")
		f.expect(behind, 100, "- Pune -")
		if same, err := reader.Hold(f.t.Context(), false, func() error { return nil }); same || err != nil {
			f.t.Errorf("the first reader was not told of the new copy: %v", err)
		}
		f.expect(reader, 7, "? ? ? ? Riga")
	})
}

func TestDebeziumChangesHoldFromTheDatabasesTime(t *testing.T) {
	withTable(t, "debezium", "_ts", func(f *fixture) {
		change := func(op, image string, id int, city string, at int) {
			row := fmt.Sprintf(`{"id":%d,"city":%q}`, id, city)
			if city == "" {
				row = "null"
			}
			f.Write(0, fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(`{"op":%q,%q:%s,"source":{"ts_ms":%d}}`, op, image, row, hour(at).Go().UnixMilli()), hour(4))
		}
		change("c", "after", 7, "Oslo", 1)
		change("d", "before", 7, "Oslo", 2)
		f.Write(0, `{"id":7}`, "", hour(4)) // stamped after the row is made again
		change("c", "after", 7, "Lima", 3)
		change("r", "after", 8, "Pune", 2)
		change("u", "after", 8, "Riga", 1) // committed while the snapshot was being read
		change("d", "before", 8, "", 3)
		reader := f.open(value.Beginning)
		f.expect(reader, 7, "- Oslo - Lima Lima Lima")
		f.expect(reader, 8, "- - Riga -")
		if notices := f.shared.Notices(); notices != nil {
			f.t.Error(notices)
		}
	})
}

func TestUnusableRecordsAreSkippedAndTold(t *testing.T) {
	withTable(t, "json", "since", func(f *fixture) {
		f.Write(0, "7", fmt.Sprintf(`{"id":7,"city":"Oslo","since":%q}`, hour(1)), hour(9))
		f.Write(0, "7", `{"id":7,"city":"Lima","since":"soon"}`, hour(9))
		f.Write(0, "7", `{"city":"Lima","since":1}`, hour(9))
		f.Write(0, "7", `{"id":7,"city":"Lima","since":20260131}`, hour(9))
		f.Write(0, "7", `{"id":`, hour(9))
		f.Write(0, "7", fmt.Sprintf(`{"id":"7","city":"Riga","since":%d}`, hour(2).Go().UnixMilli()), hour(9))
		f.expect(f.open(value.Beginning), 7, "- Oslo Riga")
		if notices := fmt.Sprint(f.shared.Notices()); f.shared.Skipped() != 4 || !strings.Contains(notices, `offset 1: its time, the field since, is "soon"`) {
			f.t.Errorf("%d skipped: %s", f.shared.Skipped(), notices)
		}
	})
}
