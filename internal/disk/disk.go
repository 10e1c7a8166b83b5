// Package disk is the local disk that takes the state which does not fit in memory, and the rule for how much does.
//
// Each task that spills has one file, which only the user can read and which has no name: it is unlinked as soon as it
// is made. So a crash leaves nothing behind, and deleting the directory takes nothing from a running job. The file is
// only a cache. A task that starts again fills a new one from its checkpoint.
package disk

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
)

// Options are the job file's settings.
type Options struct {
	Directory string // "" for the temporary directory
	MaxDisk   int64  // 0 for no limit
}

// Pool is the memory and the disk that the tasks of a process share.
type Pool struct {
	options  Options
	memory   int64 // for state
	unusable error

	held, holders atomic.Int64 // bytes in memory, and the tasks that have any
	used          atomic.Int64 // bytes on disk
}

// NewPool lets the tasks keep so many bytes of state in memory. It fails if the options name a directory that will
// not do. If the temporary directory will not, all state stays in memory.
func NewPool(options Options, memory int64) (*Pool, error) {
	p := &Pool{options: options, memory: memory}
	if options.Directory == "" {
		p.options.Directory = os.TempDir()
		p.unusable = check(p.options.Directory, memory)
		return p, nil
	}
	err := os.MkdirAll(options.Directory, 0o700)
	if err == nil {
		err = check(options.Directory, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("state.directory must be a writable directory on a disk, but %w", err)
	}
	return p, nil
}

// Used is the size of the tasks' files.
func (p *Pool) Used() int64 { return p.used.Load() }

// Open gives a task its share. No file is made until something is written.
func (p *Pool) Open() *Disk { return &Disk{pool: p} }

const pageBytes = 8 << 10

// Disk is one task's file, cut into pages. Any goroutine may write, read and free.
type Disk struct {
	pool  *Pool
	held  int
	file  *os.File
	named bool // it is yet to be removed

	mutex  sync.Mutex
	taken  []bool // by page
	vacant int
	next   int // where the search for a vacant page goes on
	pins   int
	freed  []uint32 // while there are pins
}

// Unusable says why nothing can spill, or is nil.
func (d *Disk) Unusable() error { return d.pool.unusable }

// Limit is Allowance, unless there is nowhere to spill to.
func (d *Disk) Limit(held int) int {
	if d.pool.unusable != nil {
		return math.MaxInt
	}
	return d.Allowance(held)
}

// Ceiling is the most memory that state may take which has to be loaded together. The tasks share two fifths of the process's
// limit, and this is the three quarters at which any job stops.
func (d *Disk) Ceiling() int { return int(d.pool.memory / 8 * 15) }

// Allowance gives the task whatever memory the others leave, and at least an equal part.
func (d *Disk) Allowance(held int) int {
	p := d.pool
	if held != d.held {
		p.held.Add(int64(held - d.held))
		p.holders.Add(int64(min(held, 1) - min(d.held, 1)))
		d.held = held
	}
	others := p.holders.Load() - int64(min(held, 1))
	return int(max(p.memory-p.held.Load()+int64(held), p.memory/(others+1)))
}

// Write implements state.Disk. Its errors say what to do.
func (d *Disk) Write(data []byte) (state.File, error) {
	f := &file{disk: d, size: len(data), sum: xxh3.Hash(data)}
	err := d.create()
	if err == nil {
		f.pages, err = d.take((len(data) + pageBytes - 1) / pageBytes)
	}
	if err == nil {
		err = f.each(data, 0, d.file.WriteAt)
	}
	switch directory := d.pool.options.Directory; {
	case err == nil:
		return f, nil
	case errors.Is(err, errMaxDisk):
		return nil, fmt.Errorf("spilled state has reached state.max_disk, %d MB. Raise it", d.pool.options.MaxDisk>>20)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return nil, fmt.Errorf("the disk of %s is full, with %d MB of spilled state. Make room, or set `state: {directory: PATH}` to a larger disk", directory, d.pool.Used()>>20)
	default:
		return nil, fmt.Errorf("it cannot spill to %s: %w. Set `state: {directory: PATH}` to a disk that works", directory, err)
	}
}

func (d *Disk) create() (err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.file != nil {
		return nil
	}
	if err = os.MkdirAll(d.pool.options.Directory, 0o700); err != nil {
		return err
	}
	if d.file, err = os.CreateTemp(d.pool.options.Directory, "tidemark-spill-"); err == nil {
		d.named = os.Remove(d.file.Name()) != nil // Windows refuses while it is open
	}
	return err
}

var errMaxDisk = errors.New("max_disk")

// take finds pages, mostly next to each other, and grows the file only when it has no vacant one.
func (d *Disk) take(n int) ([]uint32, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if more := n - d.vacant; more > 0 {
		if used, most := d.pool.used.Add(int64(more)*pageBytes), d.pool.options.MaxDisk; most > 0 && used > most {
			d.pool.used.Add(-int64(more) * pageBytes)
			return nil, errMaxDisk
		}
		if d.vacant == 0 {
			d.next = len(d.taken)
		}
		d.taken, d.vacant = append(d.taken, make([]bool, more)...), n
	}
	pages := make([]uint32, 0, n)
	for d.vacant -= n; len(pages) < n; d.next++ {
		if d.next %= len(d.taken); !d.taken[d.next] {
			d.taken[d.next], pages = true, append(pages, uint32(d.next))
		}
	}
	return pages, nil
}

// Pin keeps every file readable until release is called, even if it is freed. A checkpoint reads them in the background.
func (d *Disk) Pin() (release func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.pins++
	return func() { d.free(nil, 1) }
}

func (d *Disk) free(pages []uint32, pins int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.freed, d.pins = append(d.freed, pages...), d.pins-pins; d.pins > 0 {
		return
	}
	for _, page := range d.freed {
		d.taken[page] = false
	}
	d.vacant, d.freed = d.vacant+len(d.freed), d.freed[:0]
	if d.vacant > 0 && d.vacant == len(d.taken) && d.file.Truncate(0) == nil {
		d.pool.used.Add(-int64(d.vacant) * pageBytes)
		d.taken, d.vacant = nil, 0
	}
}

// Close gives back the task's memory and disk. Nothing may be pinned.
func (d *Disk) Close() {
	d.Allowance(0)
	if d.file != nil {
		d.pool.used.Add(-int64(len(d.taken)) * pageBytes)
		if _ = d.file.Close(); d.named {
			_ = os.Remove(d.file.Name())
		}
	}
}

// file is a state.File.
type file struct {
	disk  *Disk
	pages []uint32
	size  int
	sum   uint64
}

func (f *file) Size() int   { return f.size }
func (f *file) Sum() uint64 { return f.sum }
func (f *file) Free()       { f.disk.free(f.pages, 0) }

func (f *file) Read() ([]byte, error) {
	data := make([]byte, f.size)
	if err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	if xxh3.Hash(data) != f.sum {
		return nil, fmt.Errorf("%w: a checksum does not match", state.ErrUnreadable)
	}
	return data, nil
}

func (f *file) ReadAt(part []byte, offset int) error {
	if err := f.each(part, offset, f.disk.file.ReadAt); err != nil {
		return fmt.Errorf("%w: %w", state.ErrUnreadable, err)
	}
	return nil
}

// each reads or writes the bytes from an offset, with one call for each stretch of adjacent pages.
func (f *file) each(data []byte, offset int, call func([]byte, int64) (int, error)) error {
	for len(data) > 0 {
		pages, within, n := f.pages[offset/pageBytes:], offset%pageBytes, 1
		for n*pageBytes-within < len(data) && pages[n] == pages[n-1]+1 {
			n++
		}
		size := min(n*pageBytes-within, len(data))
		if _, err := call(data[:size], int64(pages[0])*pageBytes+int64(within)); err != nil {
			return err
		}
		data, offset = data[size:], offset+size
	}
	return nil
}
