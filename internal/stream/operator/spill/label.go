package spill

import (
	"bytes"
	"encoding/binary"

	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// A file of partial aggregates starts with a label, which is all that a restore needs to read of it:
//
//	0x81 0x00 | due (8 bytes) | largestSet (4 bytes) | the checksum of those, plus the file's size (4 bytes)
//
// As with a run's mark, no other segment starts so. What follows is a segment as the operator saves one.
const (
	labelMark  = "\x81\x00"
	labelSumAt = len(labelMark) + 12
	labelBytes = labelSumAt + 4
)

type label struct {
	due        value.Time // nothing in the file is due before this
	largestSet int        // see operator.Sharding
}

func (l label) on(segment []byte) []byte {
	data := append(make([]byte, 0, labelBytes+len(segment)), labelMark...)
	data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(data, uint64(l.due)), uint32(l.largestSet))
	return append(binary.LittleEndian.AppendUint32(data, operator.PartSum(data)+uint32(labelBytes+len(segment))), segment...)
}

// cutLabel gives data whole unless it starts with the label of a file of that size.
func cutLabel(data []byte, size int) (l label, segment []byte, ok bool) {
	if len(data) < labelBytes || !bytes.HasPrefix(data, []byte(labelMark)) ||
		operator.PartSum(data[:labelSumAt])+uint32(size) != binary.LittleEndian.Uint32(data[labelSumAt:]) {
		return l, data, false
	}
	return label{value.Time(binary.LittleEndian.Uint64(data[len(labelMark):])), position(data, labelSumAt-4)}, data[labelBytes:], true
}

func withoutLabel(data []byte) []byte {
	_, segment, _ := cutLabel(data, len(data))
	return segment
}
