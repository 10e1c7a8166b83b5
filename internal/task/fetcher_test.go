package task

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"tidemark/internal/disk"
	"tidemark/internal/retry"
)

// slowRemote gives parts at once, and the whole only when it is sent an outcome.
type slowRemote struct {
	data    string
	outcome chan error
}

func (r slowRemote) Size() int           { return len(r.data) }
func (slowRemote) Sum() uint64           { return 0 }
func (slowRemote) Read() ([]byte, error) { panic("a fetcher does not read ahead") }

func (r slowRemote) Fetch(ctx context.Context) ([]byte, error) {
	select {
	case err := <-r.outcome:
		return []byte(r.data), err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r slowRemote) FetchPart(_ context.Context, part []byte, offset int) bool {
	return copy(part, r.data[offset:]) == len(part)
}

func TestAnAdoptedFileServesBeforeItIsFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := disk.NewPool(disk.Options{}, 0)
		s := &scope{task: &task{working: t.Context()}, disk: pool.Open()}
		defer s.disk.Close()
		s.fetcher = newFetcher(t.Context(), s.disk, 4)
		adopt := func() (adoptedFile, chan error) {
			remote := slowRemote{"0123456789", make(chan error)}
			return adoptable{remote, remote, s}.Adopt("step").(adoptedFile), remote.outcome
		}
		kept, keptOutcome := adopt()
		freed, freedOutcome := adopt()
		_, lostOutcome := adopt()
		adopt() // still under way at the end
		defer s.fetcher.stop()

		part := make([]byte, 3)
		if err := kept.ReadAt(part, 4); err != nil || string(part) != "456" || pool.Used() > 0 {
			t.Fatalf("read %q, with %d bytes on disk: %v", part, pool.Used(), err)
		}
		keptOutcome <- errors.New("the store is away")
		keptOutcome <- nil
		lost := retry.Permanent(errors.New("it is missing"))
		freed.Free()
		freedOutcome <- lost
		synctest.Wait()
		if data, err := kept.Read(); string(data) != "0123456789" || errors.Join(err, s.fetcher.failure()) != nil {
			t.Fatalf("read %q from the disk: %v, %v", data, err, s.fetcher.failure())
		}
		if kept.Free(); pool.Used() > 0 {
			t.Errorf("%d bytes are left on disk", pool.Used())
		}
		lostOutcome <- lost
		if synctest.Wait(); !errors.Is(s.fetcher.failure(), lost) {
			t.Errorf("a lost segment gave %v", s.fetcher.failure())
		}
	})
}
