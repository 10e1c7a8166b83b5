package refdata

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/redisconn/redistest"
)

// fixture is a Store of one reference, whose rows have the column v.
type fixture struct {
	*Store
	t     *testing.T
	redis *redistest.Server
	dir   string
	// meanwhile is what a writer does while the source waits.
	meanwhile func()
}

func newFixture(t *testing.T, reference job.Reference) *fixture {
	s := &fixture{t: t, redis: redistest.Start(t), dir: t.TempDir()}
	reference.Path = filepath.Join(s.dir, reference.Path)
	inputs := []Input{{Alias: "r", Input: job.Input{Reference: &reference, Format: format.Options{Name: "csv"}}}}
	s.Store = NewStore(inputs, s.redis.Conn, redisstore.New(s.redis.Conn, "job"), slog.New(slog.DiscardHandler))
	s.sources[0].wait = func(context.Context) error {
		if s.meanwhile != nil {
			s.meanwhile()
		}
		s.meanwhile = nil
		return nil
	}
	return s
}

func (s *fixture) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// write replaces a file with one of another identity, so that the change shows however coarse the clock is.
func (s *fixture) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, "new"), []byte(text), 0o600))
	s.must(os.Rename(filepath.Join(s.dir, "new"), filepath.Join(s.dir, name)))
}

func (s *fixture) keep(digest string) {
	s.t.Helper()
	_, err := s.Keep(s.t.Context(), digest)
	s.must(err)
}

func (s *fixture) values(digest string) (text string) {
	s.t.Helper()
	s.keep(digest)
	rows, err := s.Load(s.t.Context(), digest)
	s.must(err)
	for _, row := range rows {
		text += row.At("v").Text()
	}
	return text
}

// expect refreshes, and compares each snapshot's values and a part of the error.
func (s *fixture) expect(want, problem string) {
	s.t.Helper()
	_, err := s.refresh(s.t.Context(), s.sources[0])
	var snapshots []string
	for _, version := range s.Latest("r") {
		snapshots = append(snapshots, s.values(version.Digest))
	}
	if got := strings.Join(snapshots, " "); got != want || (err == nil) != (problem == "") || !strings.Contains(fmt.Sprint(err), problem) {
		s.t.Fatalf("got %q and %v, want %q and %q", got, err, want, problem)
	}
}

func TestFileIsReplacedOnlyByAWholeOne(t *testing.T) {
	s := newFixture(t, job.Reference{Path: "r.csv"})
	s.write("r.csv", "v\na\n")
	s.meanwhile = func() { s.write("r.csv", "v\na\nb\n") }
	s.expect("", "still being written")
	s.expect("ab", "")
	s.write("r.csv", "v\nc\n")
	s.meanwhile = func() { s.write("r.csv", "v\nc\nd\n") }
	s.expect("ab", "still being written")
	s.write("r.csv", "v,w\nc\n")
	s.expect("ab", "r.csv:2")
	s.write("r.csv", "")
	s.expect("ab", "is empty")
	s.must(os.Remove(filepath.Join(s.dir, "r.csv")))
	s.expect("ab", "no such file")
	s.write("r.csv", "v\n")
	s.expect("", "")
}

func TestBadSnapshotHoldsNoOtherBack(t *testing.T) {
	s := newFixture(t, job.Reference{Path: "{date}T{time}.csv"})
	s.write("2026-01-01T00-00.csv", "v\na\n")
	s.write("2026-01-02T00-00.csv", "v,w\nb\n")
	s.write("2026-01-03T00-00.csv", "v\nc\n")
	s.write("9999-01-01T00-00.csv", "v\nz\n")
	s.expect("a c", "2026-01-02T00-00.csv:2")
	s.write("2026-01-02T00-00.csv", "v\nb\n")
	s.write(time.Now().UTC().Add(3*time.Minute).Format("2006-01-02T15-04.csv"), "v\nd\n")
	s.expect("a b c d", "")
	s.must(os.Remove(filepath.Join(s.dir, "2026-01-01T00-00.csv")))
	s.expect("b c d", "")
	if rows := s.sources[0].versions[0].rows; rows != nil {
		t.Errorf("an old snapshot is still in memory: %v", rows)
	}
}

func TestHashesMayKeepChangingButNotVanish(t *testing.T) {
	s := newFixture(t, job.Reference{RedisPrefix: "r"})
	set := func(keys ...string) {
		for _, key := range keys {
			s.redis.HSet("r:"+key, "v", key)
		}
	}
	set("a", "b")
	s.expect("ab", "")
	set("c")
	s.meanwhile = func() { t.Error("waited for a set that only grew") }
	s.expect("abc", "")
	s.redis.FlushAll()
	s.meanwhile = nil
	s.expect("abc", "gone")
	s.meanwhile = func() { set("x") }
	s.expect("abc", "still being written")
	s.expect("x", "")
}

func TestReplacedSnapshotIsKeptWhileATaskUsesIt(t *testing.T) {
	s, now := newFixture(t, job.Reference{Path: "r.csv"}), time.Now()
	s.redis.SetTime(now)
	s.write("r.csv", "v\na\n")
	s.expect("a", "")
	used := s.Latest("r")[0].Digest
	s.write("r.csv", "v\nb\n")
	s.expect("b", "")
	s.redis.SetTime(now.Add(time.Hour))
	s.keep(used)
	s.must(s.checkpoints.DropBlobsUnusedSince(t.Context(), time.Minute))
	if got := s.values(used); got != "a" {
		t.Errorf("got %q", got)
	}
}
