package spill

import "encoding/binary"

// filterBits for each id let about one in 200 others through.
const filterBits = 12

// filter is a Bloom filter in which all the bits of an id are in one line, so that a lookup misses the cache once.
type filter []filterLine

type filterLine [4]uint64

const lineBytes = 32

// lineOf leaves out the top 8 bits of an id, which are its key group.
func lineOf(id uint64, lines int) int { return int(uint64(uint32(id>>24)) * uint64(lines) >> 32) }

// bitsOf gives two bits in each word.
func bitsOf(id uint64) (bits filterLine) {
	mixed := id * 0x9e3779b97f4a7c15 >> 16
	for i := range bits {
		bits[i], mixed = 1<<(mixed&63)|1<<(mixed>>6&63), mixed>>12
	}
	return bits
}

func (f filter) mayHold(id uint64, bits *filterLine) bool {
	line := &f[lineOf(id, len(f))]
	return bits[0]&^line[0]|bits[1]&^line[1]|bits[2]&^line[2]|bits[3]&^line[3] == 0
}

// appendFilter appends the filter of ids that are in order, and of one key group.
func appendFilter(to []byte, ids []uint64) []byte {
	lines := len(ids)*filterBits/(8*lineBytes) + 1
	for n := range lines {
		var line filterLine
		for ; len(ids) > 0 && lineOf(ids[0], lines) == n; ids = ids[1:] {
			for i, word := range bitsOf(ids[0]) {
				line[i] |= word
			}
		}
		for _, word := range line {
			to = binary.LittleEndian.AppendUint64(to, word)
		}
	}
	return to
}

func loadFilter(stored []byte) filter {
	f := make(filter, len(stored)/lineBytes)
	for n := range f {
		for i := range f[n] {
			f[n][i] = binary.LittleEndian.Uint64(stored[n*lineBytes+8*i:])
		}
	}
	return f
}
