package state

import "errors"

// Source is the bytes of a segment that is not in memory.
type Source interface {
	Size() int
	// Sum is the bytes' XXH3 hash.
	Sum() uint64
	// Read gives the bytes, checked against Sum. Any goroutine may call it.
	Read() ([]byte, error)
}

// Disk takes the state that does not fit in memory. The engine does no I/O, so its caller supplies one.
type Disk interface {
	// Write stores a copy of data.
	Write(data []byte) (File, error)
}

// File is bytes on a Disk. They never change, so a file can be a checkpoint's segment too.
type File interface {
	Source
	// ReadAt fills part with the bytes at an offset, and does not check them.
	ReadAt(part []byte, offset int) error
	// Free gives the room back.
	Free()
}

// Adoptable is a Source in a checkpoint that can serve as a File at once, while it is copied to the Disk in the background.
type Adoptable interface {
	// Adopt takes the name of the step, for messages.
	Adopt(step string) File
}

// ErrUnreadable means that a Disk did not give back what was written. The checkpoint still has it all.
var ErrUnreadable = errors.New("spilled state cannot be read back")

// Len is the length of the segment's bytes, wherever they are.
func (s Segment) Len() int {
	if s.Source != nil {
		return s.Source.Size()
	}
	return len(s.Bytes)
}

// Read gives the segment's bytes, wherever they are.
func (s Segment) Read() ([]byte, error) {
	if s.Source != nil {
		return s.Source.Read()
	}
	return s.Bytes, nil
}

// ReadAll gives copies of segments that have their bytes in memory.
func ReadAll(segments []Segment) ([]Segment, error) {
	all := make([]Segment, len(segments))
	for i, segment := range segments {
		data, err := segment.Read()
		if err != nil {
			return nil, err
		}
		all[i] = Segment{Operator: segment.Operator, FirstGroup: segment.FirstGroup, LastGroup: segment.LastGroup, Bytes: data}
	}
	return all, nil
}
