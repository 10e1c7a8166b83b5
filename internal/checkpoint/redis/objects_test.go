package redis

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/objectstore"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/retry"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

func storeIn(t *testing.T, r *redistest.Server, dir string) *Store {
	t.Helper()
	objects, err := OpenObjects(&objectstore.Options{URL: "file://" + dir})
	expect(t, err, nil)
	return ForJob(r.Conn, "fleet", objects)
}

func segmentFiles(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "fleet", "0", "*", "*"))
	return files
}

func repetitive(text string) []state.Segment { return whole(bytes.Repeat([]byte(text), chunkSize)) }

func TestSegmentsAreCompressedAndUncompressedOnesStillOpen(t *testing.T) {
	r, store := start(t)
	lease, _ := mustClaim(t, store, "a")
	want := repetitive("abc")
	expect(t, lease.Save(t.Context(), 0, want), nil)
	chunk, _ := r.Get(chunkKeys(r)[0])
	expect(t, len(chunkKeys(r)) == 1 && len(chunk) < chunkSize/100, true)
	_, stored := mustClaim(t, store, "b")
	expect(t, stored.State, want)

	want = whole(make([]byte, 10_000))
	var short value.Encoder
	short.Len(1)
	short.Word(7)
	short.Uint(0)
	short.Uint(255)
	contents := checkpoint.ContentsOf(want[0].Bytes)
	contents.Save(&short)
	r.HSet(keys.head(), "manifest", checkpoint.Seal(0, short.Bytes), "save", contents.Name())
	expect(t, r.Set(keys.chunk(contents.Name(), 0), string(want[0].Bytes)), nil)
	_, stored = mustClaim(t, store, "c")
	expect(t, stored.State, want)
}

func TestSegmentsFollowTheSetting(t *testing.T) {
	r, inRedis := start(t)
	first, second, renamed := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "renamed")
	_, want := fill(t, inRedis)
	for i, dir := range []string{first, second, renamed, ""} {
		store := inRedis
		if dir == renamed {
			expect(t, os.Rename(second, renamed), nil)
		}
		if dir != "" {
			store = storeIn(t, r, dir)
		}
		expect(t, store.CheckObjects(t.Context()), nil)
		lease, stored := mustClaim(t, store, string(rune('b'+i)))
		expect(t, stored, want)
		expect(t, lease.Save(t.Context(), 1, want.State), nil)
		expect(t, len(chunkKeys(r)) == 0, dir != "")
	}
	expect(t, errors.Join(os.RemoveAll(first), os.RemoveAll(renamed)), nil)
	_, stored := mustClaim(t, inRedis, "z")
	expect(t, stored, want)
}

func TestALostSegmentStopsWithTheWayOut(t *testing.T) {
	for cause, harm := range map[string]func(string) error{
		"is missing": os.Remove,
		"is damaged": func(file string) error { return os.Truncate(file, 10) },
	} {
		r, dir := redistest.Start(t), t.TempDir()
		store := storeIn(t, r, dir)
		_, want := fill(t, store)
		file := segmentFiles(dir)[0]
		whole, _ := os.ReadFile(file)
		expect(t, harm(file), nil)
		_, _, err := store.Claim(t.Context(), "0", "b")
		for _, err := range []error{err, store.CheckObjects(t.Context())} {
			if !retry.IsPermanent(err) || !strings.Contains(err.Error(), file+" "+cause) {
				t.Errorf("%s: got %v", cause, err)
			}
		}
		expect(t, os.WriteFile(file, whole, 0o600), nil)
		_, stored := mustClaim(t, store, "c")
		expect(t, stored, want)
	}
}

func TestAnObjectIsKeptForADayAfterNothingListsIt(t *testing.T) {
	r, dir, now := redistest.Start(t), t.TempDir(), time.Unix(1_700_000_000, 0)
	store := storeIn(t, r, dir)
	filesAfter := func(hours int) int {
		for range hours * 3 {
			now = now.Add(20 * time.Minute)
			r.SetTime(now)
			expect(t, store.Sweep(t.Context()), nil)
		}
		return len(segmentFiles(dir))
	}
	r.SetTime(now)
	lease, _ := mustClaim(t, store, "a")
	unchanging := whole(noise(1, 100))
	expect(t, lease.Save(t.Context(), 0, append(unchanging, whole(noise(2, 100))...)), nil)
	expect(t, filesAfter(30), 2)

	now = now.Add(7 * 24 * time.Hour) // the job was stopped
	r.SetTime(now)
	lease, _ = mustClaim(t, store, "b")
	expect(t, lease.Save(t.Context(), 0, append(unchanging, whole(noise(3, 100))...)), nil)
	want := append(unchanging, whole(noise(4, 100))...)
	expect(t, lease.Save(t.Context(), 0, want), nil)
	expect(t, filesAfter(24), 4)
	expect(t, filesAfter(4), 2)
	_, stored := mustClaim(t, store, "c")
	expect(t, stored.State, want)
	marks, _ := r.HKeys(keys.marks())
	expect(t, len(marks), 26)

	r.FlushAll()
	fill(t, store)
	expect(t, filesAfter(60), 3)

	expect(t, store.Forget(t.Context()), nil)
	expect(t, filesAfter(23), 3)
	expect(t, filesAfter(1), 2)
	expect(t, len(r.Keys()), 0)
}

func TestSegmentsTakeAtMostHalfOfRedis(t *testing.T) {
	r, store := start(t)
	store.memory = func(context.Context) (int64, int64) { return 6 << 20, 6 << 20 }
	other, _, err := store.Claim(t.Context(), "1", "a")
	expect(t, err, nil)
	expect(t, other.Save(t.Context(), 0, whole(noise(1, 1<<20))), nil)
	lease, _ := mustClaim(t, store, "a")
	fits := append(whole(noise(2, 1<<20)), repetitive("compresses")...)
	expect(t, lease.Save(t.Context(), 0, fits), nil)
	large := append(whole(noise(2, 1<<20)), state.Segment{Operator: 9, Bytes: noise(3, 3<<19)})
	tooLarge, _ := errors.AsType[checkpoint.TooLargeError](lease.Save(t.Context(), 0, large))
	expect(t, tooLarge, checkpoint.TooLargeError{Size: 7 << 19, Memory: 6 << 20, Operator: 9})

	lease, stored := mustClaim(t, storeIn(t, r, t.TempDir()), "b")
	loaded, err := state.ReadAll(stored.State)
	expect(t, err, nil)
	expect(t, loaded, fits)
	expect(t, lease.Save(t.Context(), 0, large), nil)
}
