package shuffle

import "tidemark/internal/record"

// Expected is the next offset that the receiver wants of a sender, or -1 if it has not heard from it.
func (r *Reader) Expected(sender record.InputPartition) int64 {
	if offset, heard := r.expected[sender]; heard {
		return offset
	}
	return -1
}
