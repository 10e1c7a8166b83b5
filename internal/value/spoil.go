package value

import "tidemark/internal/invariants"

// Spoilt is what recycled values hold under the invariants tag.
var Spoilt = Text("#spoilt#")

// Spoil overwrites the rows and the decoder's memory under the invariants tag. The payloads are their buffer's concern.
func (e *Events) Spoil() {
	if !invariants.On {
		return
	}
	invariants.Spoil(e.Values, Spoilt)
	if scratch, ok := e.Scratch.(interface{ Reset() }); ok {
		scratch.Reset()
	}
}
