package file

import (
	"bytes"
	"io"
	"sort"
	"sync"
)

// heldBlocks is how many of the latest blocks a lineIndex can look into.
const heldBlocks = 64

// lineIndex turns byte positions into line numbers, from the number at the start of each block.
type lineIndex struct {
	mutex  sync.Mutex
	stored io.ReaderAt // the same bytes, or nil if they cannot be read again
	marks  []lineMark
	breaks int64
}

type lineMark struct {
	offset, line int64
	data         []byte // until the block is reused or is no longer among the latest
}

func lineBreaks(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }

func (x *lineIndex) add(offset int64, data []byte) {
	breaks := lineBreaks(data)
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if len(data) > 0 {
		x.marks = append(x.marks, lineMark{offset, x.breaks + 1, data})
	}
	if x.breaks += breaks; len(x.marks) > heldBlocks {
		x.marks[len(x.marks)-heldBlocks-1].data = nil
	}
}

func (x *lineIndex) markOf(offset int64) *lineMark {
	if after := sort.Search(len(x.marks), func(i int) bool { return x.marks[i].offset > offset }); after > 0 {
		return &x.marks[after-1]
	}
	return nil
}

func (x *lineIndex) forget(offset int64) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if mark := x.markOf(offset); mark != nil && mark.offset == offset {
		mark.data = nil
	}
}

func (x *lineIndex) lineOf(offset int64) (line int64, known bool) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	mark := x.markOf(offset)
	switch {
	case mark == nil:
		return 0, false
	case mark.data != nil:
		return mark.line + lineBreaks(mark.data[:min(offset-mark.offset, int64(len(mark.data)))]), true
	case x.stored == nil:
		return 0, false
	}
	before, err := io.ReadAll(io.NewSectionReader(x.stored, mark.offset, offset-mark.offset))
	return mark.line + lineBreaks(before), err == nil
}
