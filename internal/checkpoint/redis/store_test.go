package redis

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/retry"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

var keys = taskKeys("tidemark:fleet:{fleet/0}:")

func start(t *testing.T) (*redistest.Server, *Store) {
	r := redistest.Start(t)
	return r, New(r.Conn, "fleet")
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func whole(data []byte) []state.Segment {
	return []state.Segment{{Operator: 7, LastGroup: 255, Bytes: data}}
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.200v, want %.200v", any(got), any(want))
	}
}

func mustClaim(t *testing.T, store *Store, owner string) (checkpoint.Lease, checkpoint.Stored) {
	t.Helper()
	lease, stored, err := store.Claim(t.Context(), "0", owner)
	expect(t, err, nil)
	return lease, stored
}

// fill leaves a state of two chunks that covers entry 1, and entries 2 and 3.
func fill(t *testing.T, store *Store) (checkpoint.Lease, checkpoint.Stored) {
	t.Helper()
	lease, _ := mustClaim(t, store, "a")
	want := checkpoint.Stored{State: whole(noise(1, chunkSize+1)), Format: checkpoint.Format, Journal: [][]byte{{2}, {3}}, Head: 3}
	for seq := range byte(3) {
		expect(t, lease.Append(t.Context(), uint64(seq+1), []byte{seq + 1}), nil)
	}
	expect(t, lease.Save(t.Context(), 1, want.State), nil)
	return lease, want
}

func chunkKeys(r *redistest.Server) (found []string) {
	for _, key := range r.Keys() {
		if strings.HasPrefix(key, keys.chunkPrefix()) {
			found = append(found, key)
		}
	}
	return found
}

func TestANewOwnerGetsWhatWasStoredAndFencesTheOld(t *testing.T) {
	r, store := start(t)
	r.Resend = true
	_, stored := mustClaim(t, store, "first")
	expect(t, stored, checkpoint.Stored{})
	old, want := fill(t, store)
	lease, stored := mustClaim(t, store, "b")
	expect(t, stored, want)
	expect(t, old.Append(t.Context(), 4, nil), checkpoint.ErrFenced)
	expect(t, old.Save(t.Context(), 3, whole([]byte("zombie"))), checkpoint.ErrFenced)
	expect(t, len(chunkKeys(r)), 2)

	expect(t, lease.Save(t.Context(), 3, nil), nil)
	_, stored = mustClaim(t, store, "c")
	expect(t, stored, checkpoint.Stored{Format: checkpoint.Format, Head: 3})
	expect(t, len(chunkKeys(r)), 0)
}

func TestTheJournalTakesOnlyTheNextEntry(t *testing.T) {
	_, store := start(t)
	lease, _ := fill(t, store)
	expect(t, lease.Append(t.Context(), 3, []byte{9}), checkpoint.ErrFenced)
	expect(t, lease.Append(t.Context(), 5, []byte{5}), checkpoint.ErrFenced)
	expect(t, lease.Save(t.Context(), 4, nil), checkpoint.ErrFenced)
	expect(t, lease.Save(t.Context(), 0, nil), checkpoint.ErrFenced)
	expect(t, lease.Save(t.Context(), 3, nil), nil)
	expect(t, lease.Append(t.Context(), 3, []byte{3}), nil)
}

func TestASaveCutAtAnyPointLeavesOneWholeState(t *testing.T) {
	next := checkpoint.Stored{State: whole(noise(2, 2*chunkSize)), Format: checkpoint.Format, Head: 3}
	for _, repeat := range []bool{false, true} {
		for cut := 1; ; cut++ {
			r, store := start(t)
			lease, before := fill(t, store)
			r.LoseReply(cut)
			err := lease.Save(t.Context(), 3, next.State)
			if err == nil {
				expect(t, cut > 3, true)
				break
			}
			expect(t, err, redistest.ErrLostReply)
			if repeat {
				expect(t, lease.Save(t.Context(), 3, next.State), nil)
			}
			_, stored := mustClaim(t, store, "b")
			expect(t, reflect.DeepEqual(stored, next) || !repeat && reflect.DeepEqual(stored, before), true)
			expect(t, len(chunkKeys(r)), 2)
		}
	}
}

func TestASaveWritesOnlyTheSegmentsThatChanged(t *testing.T) {
	r, store := start(t)
	lease, _ := mustClaim(t, store, "a")
	kept := whole(noise(1, 100))
	expect(t, lease.Save(t.Context(), 0, append(kept, whole(noise(2, 200))...)), nil)
	// Had the first segment been written again, this would be gone.
	mark := chunkKeys(r)[0]
	expect(t, r.Set(mark, "untouched"), nil)
	next := append(kept, whole(noise(3, 300))...)
	expect(t, lease.Save(t.Context(), 0, next), nil)
	found, _ := r.Get(mark)
	expect(t, found, "untouched")
	expect(t, len(chunkKeys(r)), 2)

	r.Del(mark)
	expect(t, lease.Save(t.Context(), 0, next) != nil, true)
	expect(t, lease.Save(t.Context(), 0, next), nil)
	_, stored := mustClaim(t, store, "b")
	expect(t, stored.State, next)
}

func TestASaveThatLostAChunkDoesNotSwitch(t *testing.T) {
	r, store := start(t)
	lease, _ := mustClaim(t, store, "a")
	r.BeforePipeline = func() {
		if staged := chunkKeys(r); len(staged) == 2 {
			r.Del(staged[0])
		}
	}
	err := lease.Save(t.Context(), 0, whole(noise(1, 2*chunkSize)))
	expect(t, err != nil && !retry.IsPermanent(err), true)
	_, stored := mustClaim(t, store, "b")
	expect(t, stored, checkpoint.Stored{})
}

func TestDamageStopsWithTheWayOut(t *testing.T) {
	newer := checkpoint.SealAs(checkpoint.Format+1, 1, nil)
	for cause, harm := range map[string]func(*redistest.Server){
		"chunks is missing":   func(r *redistest.Server) { r.Del(chunkKeys(r)[0]) },
		"checksum":            func(r *redistest.Server) { _ = r.Set(chunkKeys(r)[1], "x") },
		"manifest is missing": func(r *redistest.Server) { r.Del(keys.head()) },
		"has a gap":           func(r *redistest.Server) { _, _ = r.Lpop(keys.journal()) },
		"format version 3":    func(r *redistest.Server) { r.HSet(keys.head(), "manifest", newer) },
		"journal entry 2": func(r *redistest.Server) {
			first, _ := r.Lpop(keys.journal())
			_, _ = r.Push(keys.journal(), first)
		},
	} {
		r, store := start(t)
		fill(t, store)
		harm(r)
		for range 2 {
			_, _, err := store.Claim(t.Context(), "0", "b")
			if !retry.IsPermanent(err) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "processor reset") {
				t.Errorf("%s: got %v", cause, err)
			}
		}
	}
}

func TestATakeoverDuringRestoreIsNotDamage(t *testing.T) {
	r, store := start(t)
	fill(t, store)
	r.BeforePipeline = func() {
		if r.HGet(keys.head(), "owner") == "b" {
			r.HSet(keys.head(), "owner", "c")
			r.Del(chunkKeys(r)[0])
		}
	}
	_, _, err := store.Claim(t.Context(), "0", "b")
	expect(t, err, checkpoint.ErrFenced)
}

func TestTheFirstRunMetadataStands(t *testing.T) {
	r, store := start(t)
	runMetadata, err := store.RunMetadata(t.Context())
	expect(t, runMetadata.Bytes == nil && err == nil, true)
	for _, proposed := range []string{"first", "second"} {
		runMetadata, _ = store.SwapRunMetadata(t.Context(), checkpoint.Versioned{}, []byte(proposed))
		expect(t, string(runMetadata.Bytes), "first")
	}
	runMetadata, _ = store.RunMetadata(t.Context())
	expect(t, string(runMetadata.Bytes), "first")
	for _, proposed := range []string{"third", "fourth"} {
		swapped, _ := store.SwapRunMetadata(t.Context(), runMetadata, []byte(proposed))
		expect(t, string(swapped.Bytes), "third")
	}
	expect(t, r.Set(store.runMetadataKey(), "scribbled over"), nil)
	_, err = store.RunMetadata(t.Context())
	expect(t, retry.IsPermanent(err), true)
}

func TestTasksAndPace(t *testing.T) {
	r, store := start(t)
	r.SetTime(time.UnixMilli(1_700_000_000_007))
	fill(t, store)
	expect(t, store.Report(t.Context(), "10", []byte("ten")), nil)
	expect(t, store.Report(t.Context(), "9", []byte("nine")), nil)
	tasks, err := store.Tasks(t.Context())
	expect(t, err, nil)
	expect(t, tasks, []checkpoint.TaskInfo{
		{Task: "0", Owner: "a", CheckpointAt: value.UnixMilli(1_700_000_000_007), CheckpointSize: chunkSize + 1, JournalLength: 2, Report: []byte{}},
		{Task: "9", Report: []byte("nine")},
		{Task: "10", Report: []byte("ten")},
	})
	for _, step := range []struct {
		task              string
		progress, slowest value.Time
	}{{"0", value.Beginning, value.Never}, {"1", value.MaxTime, value.Beginning}, {"0", 7, value.MaxTime}, {"2", 1, 7}} {
		slowest, err := store.Pace(t.Context(), step.task, step.progress)
		expect(t, err, nil)
		expect(t, slowest, step.slowest)
	}
}

func TestBlobsLastWhileTheyAreKept(t *testing.T) {
	r, store := start(t)
	now, data := time.Unix(1_700_000_000, 0), noise(1, chunkSize+5)
	r.SetTime(now)
	r.LoseReply(2)
	expect(t, store.PutBlob(t.Context(), "kept", data), redistest.ErrLostReply)
	expect(t, errors.Is(store.KeepBlob(t.Context(), "kept"), checkpoint.ErrNoBlob), true)
	expect(t, store.PutBlob(t.Context(), "kept", data), nil)
	expect(t, store.PutBlob(t.Context(), "unused", nil), nil)
	r.SetTime(now.Add(2 * time.Hour))
	expect(t, store.KeepBlob(t.Context(), "kept"), nil)
	expect(t, store.DropBlobsUnusedSince(t.Context(), time.Hour), nil)

	read, err := store.Blob(t.Context(), "kept")
	expect(t, err == nil && bytes.Equal(read, data), true)
	_, err = store.Blob(t.Context(), "unused")
	expect(t, errors.Is(err, checkpoint.ErrNoBlob) && retry.IsPermanent(err), true)
	r.HSet(store.blobKey("kept"), "1", "wrong")
	_, err = store.Blob(t.Context(), "kept")
	expect(t, retry.IsPermanent(err), true)
}

func TestForgetTakesOnlyItsOwnRun(t *testing.T) {
	r, store := start(t)
	populate := func(store *Store) checkpoint.Lease {
		lease, _ := fill(t, store)
		_, runMetadataErr := store.SwapRunMetadata(t.Context(), checkpoint.Versioned{}, nil)
		_, paceErr := store.Pace(t.Context(), "0", 1)
		expect(t, errors.Join(runMetadataErr, paceErr, store.PutBlob(t.Context(), "d", []byte{1})), nil)
		return lease
	}
	populate(New(r.Conn, "fleet.backfill"))
	expect(t, r.Set("tidemark:fleet:dead-letters", "kept"), nil)
	others := r.Keys()
	lease := populate(store)
	expect(t, store.Forget(t.Context()), nil)
	expect(t, lease.Save(t.Context(), 3, whole([]byte{1})), checkpoint.ErrFenced)
	expect(t, r.Keys(), others)
}
