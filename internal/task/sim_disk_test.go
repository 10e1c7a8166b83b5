package task

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/disk"
	"tidemark/internal/stream/state"
)

// simDisk is a real disk under a limit of the simulation's choosing, which may lose what it is given.
type simDisk struct {
	*disk.Disk
	limit   int
	damaged bool
	full    bool
	wrote   func()
}

// newDisk gives each attempt another budget, so that journals are replayed under all of them. An owner's first disk
// may be damaged.
func (o *owner) newDisk() Disk {
	o.disks++
	rng := rand.New(rand.NewPCG(o.seed, o.disks))
	d := o.openDisk([]int{0, 0, 3000, math.MaxInt}[rng.IntN(4)])
	if o.faultRate == 0 {
		d.limit = math.MaxInt
	}
	d.damaged = o.disks == 1 && rng.IntN(5) == 0
	return d
}

func (s *simulation) openDisk(limit int) *simDisk {
	pool, _ := disk.NewPool(disk.Options{}, 0) // the temporary directory is never refused
	return &simDisk{Disk: pool.Open(), limit: limit, wrote: func() { s.after(0, func() { s.faults["spill"]++ }) }}
}

func (d *simDisk) Limit(int) int { return d.limit }

func (d *simDisk) Write(data []byte) (state.File, error) {
	if d.full {
		return nil, errors.New("the disk is full")
	}
	if d.wrote != nil {
		d.wrote()
		d.wrote = nil
	}
	f, err := d.Disk.Write(data)
	if d.damaged {
		f = lostFile{f}
	}
	return f, err
}

type lostFile struct{ state.File }

func (lostFile) Read() ([]byte, error)    { return nil, state.ErrUnreadable }
func (lostFile) ReadAt([]byte, int) error { return state.ErrUnreadable }

func TestADiskThatKeepsFailingStopsTheJobAndNamesTheStep(t *testing.T) {
	for want, spoil := range map[string]func(*simDisk){
		"to another disk":  func(d *simDisk) { d.damaged = true },
		"the disk is full": func(d *simDisk) { d.full = true },
	} {
		s := steadyJob(t, windowsOf("Tumbling(second, 10)"), 0)
		s.unchecked = true
		s.adapt = func(_ *owner, deps *Dependencies) {
			deps.NewDisk = func() Disk {
				d := s.openDisk(0)
				spoil(d)
				return d
			}
		}
		s.play(t, func() {})
		if len(s.problems) != 1 || !strings.Contains(s.problems[0], want) || !strings.Contains(s.problems[0], `window" has outgrown memory`) {
			t.Errorf("want %q, got %q", want, s.problems)
		}
	}
}
