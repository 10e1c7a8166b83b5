package table_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tidemark/internal/disk"
	"tidemark/internal/retry"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/table"
	"tidemark/internal/table/tabletest"
	"tidemark/internal/value"
)

// failingDisk can be filled, or made to lose what it holds.
type failingDisk struct {
	*disk.Disk
	pool       *disk.Pool
	limit      int
	full, lost atomic.Bool
}

func newFailingDisk(limit int) *failingDisk {
	pool, _ := disk.NewPool(disk.Options{}, 0) // the temporary directory is never refused
	return &failingDisk{Disk: pool.Open(), pool: pool, limit: limit}
}

func (d *failingDisk) Limit(int) int { return d.limit }

type losableFile struct {
	state.File
	lost *atomic.Bool
}

func (d *failingDisk) Write(data []byte) (state.File, error) {
	if d.full.Load() {
		return nil, errors.New("the disk is full")
	}
	file, err := d.Disk.Write(data)
	return losableFile{file, &d.lost}, err
}

func (f losableFile) ReadAt(part []byte, offset int) error {
	if f.lost.Load() {
		return state.ErrUnreadable
	}
	return f.File.ReadAt(part, offset)
}

const spilledRows, rowsLimit = 10_000, 300 << 10

func withLargeTable(t *testing.T, limit int, test func(*fixture, *failingDisk, *table.Reader)) {
	p := planOf(t, "SELECT r.city FROM a JOIN r ON a.id = r.id", "")
	synctest.Test(t, func(t *testing.T) {
		disk := newFailingDisk(limit)
		f := &fixture{Topic: &tabletest.Topic{NewDisk: func() table.Disk { return disk }}, t: t}
		f.shared = f.Table(table.NewSchema(p, p.References[0], "json"), "json")
		for id := range spilledRows {
			f.put(id%2, id, fmt.Sprint("city", id), 1)
		}
		reader := f.open(value.Beginning)
		test(f, disk, reader)
		reader.Close()
		if f.shared.Close(); disk.pool.Used() > 0 {
			t.Errorf("%d bytes are still on disk", disk.pool.Used())
		}
	})
}

func TestTableSpillsOnlyPastItsBudgetAndAnswersTheSame(t *testing.T) {
	var held []int
	for _, limit := range []int{rowsLimit, 100 * rowsLimit} {
		withLargeTable(t, limit, func(f *fixture, disk *failingDisk, reader *table.Reader) {
			for id := 0; id < spilledRows; id += 3 {
				f.put(id%2, id, "Lima", 2)
				f.put((id+1)%2, id+1, "", 3)
			}
			f.hold(reader)
			for id := range spilledRows {
				f.expect(reader, id, strings.ReplaceAll([]string{"- C Lima Lima", "- C C -", "- C C C"}[id%3], "C", fmt.Sprint("city", id)))
			}
			if held = append(held, reader.Share()); (disk.pool.Used() > 0) != (limit == rowsLimit) {
				t.Errorf("under a limit of %d, %d bytes are on disk", limit, disk.pool.Used())
			}
		})
	}
	if held[0] > held[1]/4 {
		t.Errorf("%d of %d bytes are still in memory", held[0], held[1])
	}
}

func TestTableThatItsDiskHasFailedGivesNoAnswer(t *testing.T) {
	expectFailure := func(f *fixture, reader *table.Reader, want string) {
		defer func() {
			// A task that took it for an unreadable file would restore, and meet the same copy.
			if failure, ok := recover().(operator.DiskError); !ok || !strings.Contains(failure.Error(), want) || errors.Is(failure, state.ErrUnreadable) {
				t.Errorf("want %q, got %#v", want, failure)
			}
		}()
		f.expect(reader, 7, "- city7")
	}
	withLargeTable(t, rowsLimit, func(f *fixture, disk *failingDisk, reader *table.Reader) {
		disk.lost.Store(true)
		expectFailure(f, reader, "Start the job again")
	})
	withLargeTable(t, rowsLimit, func(f *fixture, disk *failingDisk, reader *table.Reader) {
		disk.full.Store(true)
		for id := range spilledRows {
			f.put(id%2, id, "Lima", 2)
		}
		if _, err := reader.Hold(f.t.Context(), true, func() error { return nil }); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("got %v", err)
		}
		expectFailure(f, reader, "the disk is full")
	})
}
