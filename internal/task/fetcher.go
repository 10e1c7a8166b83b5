package task

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"tidemark/internal/checkpoint"
	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/stream/state"
)

const (
	fetchBytes = 16 << 20 // under way at once, unless one file is larger
	// A file is read from the store in so many parts, and one more for each partWorth of its size. Then it is fetched whole.
	partsOfAny = 8
	partWorth  = 128 << 10
)

// fetcher copies a restored task's spilled files from its checkpoint to its disk, while the task is already at work.
//
// Checkpoints need not wait for it. One that lists a file where it is stored keeps it there, and one that must write
// the file anew reads it, which brings it to the disk. So a file is always on the disk or in the latest checkpoint.
type fetcher struct {
	ctx    context.Context
	cancel context.CancelFunc
	disk   state.Disk
	room   *semaphore.Weighted
	active sync.WaitGroup
	failed atomic.Pointer[error]

	mutex sync.Mutex
	queue []*remoteFile
	idle  int // workers that may yet start
}

func newFetcher(ctx context.Context, disk state.Disk, workers int) *fetcher {
	f := &fetcher{disk: disk, idle: workers, room: semaphore.NewWeighted(fetchBytes)}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

func (f *fetcher) add(remote checkpoint.Remote, step string) *remoteFile {
	file := &remoteFile{Remote: remote, fetcher: f, step: step}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.queue = append(f.queue, file); f.idle > 0 {
		f.idle--
		f.active.Go(func() {
			for file := f.next(); file != nil; file = f.next() {
				f.fetch(file)
			}
		})
	}
	return file
}

// next gives nil to a worker that is to end.
func (f *fetcher) next() (file *remoteFile) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.queue) == 0 || f.ctx.Err() != nil || f.failure() != nil {
		f.queue, f.idle = nil, f.idle+1
		return nil
	}
	file, f.queue = f.queue[0], f.queue[1:]
	return file
}

func (f *fetcher) fetch(file *remoteFile) {
	weight := int64(min(file.Size(), fetchBytes))
	if f.room.Acquire(f.ctx, weight) != nil {
		return
	}
	defer f.room.Release(weight)
	err := retry.Do(f.ctx, func() error { return unlessRestoring(file.prefetch()) }, func(error) {})
	// A file that the engine has freed meanwhile may rightly be gone from the store.
	if _, freed := file.place(); err != nil && !freed && f.ctx.Err() == nil {
		f.failed.CompareAndSwap(nil, &err)
	}
}

// failure gives the first error that time will not cure, such as a missing segment. A nil fetcher has none.
func (f *fetcher) failure() error {
	if f == nil || f.failed.Load() == nil {
		return nil
	}
	return *f.failed.Load()
}

func (f *fetcher) stop() {
	if f != nil {
		f.cancel()
		f.active.Wait()
	}
}

// remoteFile is a file that starts in the checkpoint's store, and moves to the disk when it is first read whole.
type remoteFile struct {
	checkpoint.Remote
	fetcher *fetcher
	step    string

	fetching sync.Mutex // so that it is fetched once
	mutex    sync.Mutex
	local    state.File
	freed    bool
}

func (f *remoteFile) place() (local state.File, freed bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.local, f.freed
}

func (f *remoteFile) prefetch() (err error) {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	if local, freed := f.place(); local == nil && !freed {
		_, err = f.bring()
	}
	return err
}

// Read makes one attempt. A checkpoint may call it after Free, since it has pinned the disk.
func (f *remoteFile) Read() ([]byte, error) {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	if local, _ := f.place(); local != nil {
		return local.Read()
	}
	return f.bring()
}

func (f *remoteFile) bring() ([]byte, error) {
	data, err := f.Fetch(f.fetcher.ctx)
	if err != nil {
		return nil, err
	}
	local, err := f.fetcher.disk.Write(data)
	if err != nil {
		return nil, diskFailure(stream.DiskError{Step: f.step, Err: err})
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.freed {
		local.Free()
	} else {
		f.local = local
	}
	return data, nil
}

func (f *remoteFile) Free() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.freed = true; f.local != nil {
		f.local.Free()
	}
}

// adoptable is a segment that the engine may read, or adopt as a file.
type adoptable struct {
	state.Source
	remote checkpoint.Remote
	scope  *scope
}

func (a adoptable) Adopt(step string) state.File {
	s := a.scope
	if s.fetcher == nil {
		// Decompressing keeps a worker busy, so one core is left for the task.
		s.fetcher = newFetcher(s.working, s.disk, min(max(runtime.GOMAXPROCS(0)-1, 1), 4))
	}
	return adoptedFile{s.fetcher.add(a.remote, step), s.task, new(partsOfAny + a.Size()/partWorth)}
}

// adoptedFile is a remoteFile for the task's own goroutine, which waits out an outage as retriedSource does.
type adoptedFile struct {
	*remoteFile
	task      *task
	partsLeft *int
}

func (f adoptedFile) Read() (data []byte, err error) {
	if local, _ := f.place(); local != nil {
		return local.Read()
	}
	interruptOn(f.task.retry("reading the checkpoint", func(context.Context) error {
		data, err = f.remoteFile.Read()
		return err
	}))
	return data, nil
}

func (f adoptedFile) ReadAt(part []byte, offset int) error {
	if local, _ := f.place(); local != nil {
		return local.ReadAt(part, offset)
	}
	if *f.partsLeft--; *f.partsLeft >= 0 && f.FetchPart(f.fetcher.ctx, part, offset) {
		return nil
	}
	data, err := f.Read()
	if err == nil && copy(part, data[min(offset, len(data)):]) < len(part) {
		return state.ErrUnreadable
	}
	return err
}
