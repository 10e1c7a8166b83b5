// Package inflate expands small, whole DEFLATE streams (RFC 1951), such as one compressed event.
//
// A streaming decoder spends most of its time on such a message in building tables and taking in a byte at a time.
// This one is only a fast path. It declines whatever is large, unusual or damaged, and the caller then asks the
// library, which decides what is valid and words the errors.
package inflate

import (
	"encoding/binary"
	"math/bits"
)

const (
	maxInput    = 1 << 12
	maxOutput   = 1 << 15
	longestCode = 12 // of the 15 bits that the format allows; few short messages use more
	longestCopy = 258

	endOfBlock      = 256
	literalSymbols  = 286
	distanceSymbols = 30
)

// Decoder holds the memory for one stream at a time. The zero Decoder is ready to use.
type Decoder struct {
	in                  [maxInput + 8]byte
	out                 [maxOutput + longestCopy + 16]byte
	literals, distances code
	lengths             code // the code in which a block's header gives the other two
}

// reader takes bits from Decoder.in. Past the stream's end it reads junk, which Expand notices at the end.
type reader struct {
	bits uint64
	held uint // how many of bits are good
	next uint // the first byte that is not among those
}

// refill gives a reader that holds at least 56 bits. Readers are passed by value, to stay in registers.
func (r reader) refill(in *[maxInput + 8]byte) reader {
	word := binary.LittleEndian.Uint64(in[r.next%maxInput:])
	return reader{r.bits | word<<(r.held&63), r.held | 56, r.next + (63-r.held)/8}
}

func (r reader) skip(n uint) reader { return reader{r.bits >> (n & 63), r.held - n&63, r.next} }

func (r reader) take(n uint) (uint, reader) { return uint(r.bits & (1<<(n&63) - 1)), r.skip(n) }

// bytesUsed counts a byte that is partly used.
func (r reader) bytesUsed() int { return int(r.next - r.held/8) }

// Expand gives the contents of a stream that fills all of compressed. They last until the next call.
func (d *Decoder) Expand(compressed []byte) (contents []byte, ok bool) {
	if len(compressed) > maxInput-16 {
		return nil, false
	}
	copy(d.in[:], compressed)
	var r reader
	size := 0
	for last := false; !last; {
		var header uint
		header, r = r.refill(&d.in).take(3)
		switch last = header&1 == 1; header >> 1 {
		case 0:
			r, size, ok = d.storedBlock(compressed, r, size)
		case 1:
			r, size, ok = d.codedBlock(&fixed.literals, &fixed.distances, r, size)
		case 2:
			if r, ok = d.readCodes(r); ok {
				r, size, ok = d.codedBlock(&d.literals, &d.distances, r, size)
			}
		default:
			ok = false
		}
		if !ok || r.bytesUsed() > len(compressed) {
			return nil, false
		}
	}
	return d.out[:size:size], r.bytesUsed() == len(compressed)
}

func (d *Decoder) storedBlock(compressed []byte, r reader, size int) (reader, int, bool) {
	start := r.bytesUsed() + 4
	if start > len(compressed) {
		return r, 0, false
	}
	length, complement := binary.LittleEndian.Uint16(compressed[start-4:]), binary.LittleEndian.Uint16(compressed[start-2:])
	end := start + int(length)
	if length != ^complement || end > len(compressed) || size+int(length) > maxOutput {
		return r, 0, false
	}
	return reader{next: uint(end)}, size + copy(d.out[size:], compressed[start:end]), true
}

// lengthOrder is the order in which a header gives the code for code lengths.
var lengthOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// Symbols 16, 17 and 18 of that code are runs: of the last length, and of zeros. Any other is one length.
var (
	runBits  = [32]uint8{16: 2, 17: 3, 18: 7}
	runExtra = [32]uint8{16: 2, 17: 2, 18: 10}
)

func (d *Decoder) readCodes(r reader) (reader, bool) {
	counts, r := r.take(14)
	literals, distances := counts&31+257, counts>>5&31+1
	var lengths [len(lengthOrder)]uint
	for _, symbol := range lengthOrder[:counts>>10+4] {
		lengths[symbol], r = r.refill(&d.in).take(3)
	}
	d.lengths.counts, d.literals.counts, d.distances.counts = [16]uint16{}, [16]uint16{}, [16]uint16{}
	for symbol, length := range lengths {
		d.lengths.addWith(uint(symbol), length, uint(runBits[symbol]))
	}
	if literals > literalSymbols || distances > distanceSymbols || !d.lengths.build() {
		return r, false
	}
	var at, length uint
	for at < literals+distances {
		r = r.refill(&d.in)
		entry := d.lengths.lookUp(r)
		symbol := entry >> 6 % 32
		run, _ := r.skip(entry - uint(runBits[symbol])).take(uint(runBits[symbol]))
		r = r.skip(entry)
		end := at + 1 + run + uint(runExtra[symbol])
		if symbol == 16 {
			if at == 0 {
				return r, false
			}
			for ; at < end-1; at++ {
				d.addLength(at, length, literals)
			}
		} else if length = symbol; symbol > 16 {
			length = 0
		}
		d.addLength(at, length, literals)
		at = end
	}
	return r, at == literals+distances && d.literals.build() && (d.distances.build() || d.distances.buildSparse())
}

func (d *Decoder) addLength(at, length, literals uint) {
	if at < literals {
		d.literals.add(at, length)
	} else {
		d.distances.add(at-literals, length)
	}
}

func (d *Decoder) codedBlock(literals, distances *code, r reader, size int) (reader, int, bool) {
	for size < maxOutput {
		// One refill serves three literals, and the symbol after them.
		r = r.refill(&d.in)
		entry := literals.lookUp(r)
		if entry < endOfBlock<<6 {
			d.out[size], r, size = byte(entry>>6), r.skip(entry), size+1
			if entry = literals.lookUp(r); entry < endOfBlock<<6 {
				d.out[size], r, size = byte(entry>>6), r.skip(entry), size+1
				if entry = literals.lookUp(r); entry < endOfBlock<<6 {
					d.out[size], r, size = byte(entry>>6), r.skip(entry), size+1
					continue
				}
			}
		}
		symbol := entry >> 6
		if r = r.skip(entry).refill(&d.in); symbol == endOfBlock || symbol >= literalSymbols {
			return r, size, symbol == endOfBlock
		}
		var length, distance uint
		lengthSpan := copyLengths[(symbol-endOfBlock-1)%32]
		length, r = r.take(uint(lengthSpan.bits))
		entry = distances.lookUp(r)
		distanceSpan := copyDistances[entry>>6%32]
		distance, r = r.skip(entry).take(uint(distanceSpan.bits))
		distance += uint(distanceSpan.least)
		from, end := size-int(distance), size+int(length)+int(lengthSpan.least)
		if from < 0 || distance == 0 {
			break
		}
		for ; distance >= 8 && size < end; from, size = from+8, size+8 {
			binary.LittleEndian.PutUint64(d.out[size:], binary.LittleEndian.Uint64(d.out[from:]))
		}
		for ; size < end; from, size = from+1, size+1 {
			d.out[size] = d.out[from]
		}
		size = end
	}
	return r, 0, false
}

// span is the numbers that a symbol stands for: the least, plus what so many further bits say.
type span struct{ least, bits uint16 }

// Both kinds of span double in width every few symbols. The symbols that stand for nothing are left at 0.
var copyLengths, copyDistances = func() (lengths, distances [32]span) {
	length, distance := uint16(3), uint16(1)
	for i := range distanceSymbols {
		lengths[i], distances[i] = span{length, uint16(max(i/4-1, 0))}, span{distance, uint16(max(i/2-1, 0))}
		length, distance = length+1<<lengths[i].bits, distance+1<<distances[i].bits
	}
	lengths[literalSymbols-endOfBlock-2] = span{least: longestCopy}
	return lengths, distances
}()

// code is a canonical Huffman code.
type code struct {
	counts  [16]uint16
	entries [16][288]uint16 // for the table, by the length of their codes and in order
	mask    uint16
	table   [1 << longestCode]uint16 // by the next bits: the symbol, above 6 bits that hold its code's length
}

// add takes the symbols in order. Those of length 0 have no code.
func (c *code) add(symbol, length uint) { c.addWith(symbol, length, 0) }

// addWith counts the bits that follow a symbol as part of its code, so that one step passes over both.
func (c *code) addWith(symbol, length, following uint) {
	n := c.counts[length%16]
	c.entries[length%16][n], c.counts[length%16] = uint16(symbol<<6+length+following), n+1
}

func (c *code) lookUp(r reader) uint { return uint(c.table[uint(r.bits)&uint(c.mask)]) }

// build fills the table, and reports whether every string of bits starts with exactly one code.
// The table for the codes up to one length, written twice, lacks only the codes of the next.
func (c *code) build() bool {
	next := uint(0)
	for length := uint(1); length <= longestCode; length++ {
		size, count := uint(1)<<length, uint(c.counts[length])
		if next *= 2; next+count > size {
			return false
		}
		if next > 0 {
			copy(c.table[size/2:size], c.table[:size/2])
		}
		for _, entry := range c.entries[length][:count] {
			c.table[bits.Reverse16(uint16(next<<((16-length)&63)))%(1<<longestCode)] = entry
			next++
		}
		if next == size {
			c.mask = uint16(size - 1)
			return c.countFrom(length+1) == 0
		}
	}
	return false
}

func (c *code) countFrom(length uint) (count uint16) {
	for _, n := range c.counts[length:] {
		count += n
	}
	return count
}

// buildSparse takes the two incomplete codes that are allowed for distances: none, and a single one of one bit.
func (c *code) buildSparse() bool {
	const noDistance = distanceSymbols<<6 | 1
	if c.mask, c.table[0], c.table[1] = 1, noDistance, noDistance; c.counts[1] == 1 {
		c.table[0] = c.entries[1][0]
	}
	return c.counts[1] <= 1 && c.countFrom(2) == 0
}

// fixed holds the codes of the blocks that bring none of their own.
var fixed struct{ literals, distances code }

func init() {
	symbol := uint(0)
	for _, part := range []struct{ end, length uint }{{144, 8}, {256, 9}, {280, 7}, {288, 8}} {
		for ; symbol < part.end; symbol++ {
			fixed.literals.add(symbol, part.length)
		}
	}
	for symbol := range uint(32) {
		fixed.distances.add(symbol, 5)
	}
	fixed.literals.build()
	fixed.distances.build()
}
