// Package invariants holds checks that are too costly for production. The build tag invariants turns them on.
//
// Values point into buffers that are reused. One that is kept without being cloned usually still reads right,
// since a test ends before the buffer is filled again. So under the tag, whoever recycles memory spoils it first.
package invariants

// JunkByte is what spoilt bytes hold.
const JunkByte byte = '#'

// Spoil overwrites memory that nothing may read any more. Without the tag it compiles to nothing.
func Spoil[T any](memory []T, junk T) {
	if On {
		for i := range memory {
			memory[i] = junk
		}
	}
}
