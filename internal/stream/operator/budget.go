package operator

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
)

// Budget is the memory that a task's operators share, and the disk that takes what does not fit.
type Budget struct {
	Disk state.Disk
	// Limit hears how many bytes the operators hold, and says how many they may. Its answer may change at any time.
	Limit func(held int) int

	held, limit, accounts int
	onDisk                int
}

// OnDisk is how many bytes are spilled.
func (b *Budget) OnDisk() int { return b.onDisk }

// DiskError is the panic with which an operator reports that the disk failed it. The engine is then unusable.
type DiskError struct {
	Step string
	Err  error
}

func (e DiskError) Error() string {
	return fmt.Sprintf("step %q has outgrown memory, and %v", e.Step, e.Err)
}
func (e DiskError) Unwrap() error { return e.Err }

// Account is one holder's use of a Budget.
type Account struct {
	budget *Budget
	step   string
	held   int
}

// Open adds a holder, which belongs to the named step. A nil Budget gives nil.
func (b *Budget) Open(step string) *Account {
	if b == nil {
		return nil
	}
	b.accounts++
	return &Account{budget: b, step: step}
}

// Hold notes how many bytes the holder has in memory, and reports whether it should spill them. When the budget
// is spent, some holder has more than its share, and the small ones are left alone.
func (a *Account) Hold(bytes int) (over bool) {
	b := a.budget
	b.held, a.held = b.held+bytes-a.held, bytes
	b.limit = b.Limit(b.held)
	return b.held > b.limit && bytes > a.Share()
}

// Share is what a holder may always keep, as of the last Hold.
func (a *Account) Share() int { return a.budget.limit / (2 * a.budget.accounts) }

// Check panics with a DiskError unless err is nil.
func (a *Account) Check(err error) {
	if err != nil {
		panic(DiskError{a.step, err})
	}
}

// Write spills a copy of data.
func (a *Account) Write(data []byte) state.File {
	file, err := a.budget.Disk.Write(data)
	a.Check(err)
	a.budget.onDisk += len(data)
	return file
}

// Adopt makes a file of a checkpoint's segment.
func (a *Account) Adopt(source state.Adoptable) state.File {
	file := source.Adopt(a.step)
	a.budget.onDisk += file.Size()
	return file
}

// Read reads a whole file.
func (a *Account) Read(file state.File) []byte {
	data, err := file.Read()
	a.Check(err)
	return data
}

// ReadPart fills part from an offset, and checks it against its PartSum.
func (a *Account) ReadPart(file state.File, part []byte, offset int, sum uint32) {
	if a.Check(file.ReadAt(part, offset)); PartSum(part) != sum {
		a.Check(fmt.Errorf("%w: a checksum does not match", state.ErrUnreadable))
	}
}

// PartSum is the checksum of a part of a file.
func PartSum(part []byte) uint32 { return uint32(xxh3.Hash(part)) }

// Free drops a file.
func (a *Account) Free(file state.File) {
	a.budget.onDisk -= file.Size()
	file.Free()
}
