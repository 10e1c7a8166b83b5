package record

import (
	"tidemark/internal/invariants"
	"tidemark/internal/value"
)

// Spoil overwrites the rows and the decoder's memory under the invariants tag. The payloads are their buffer's concern.
func (e *Events) Spoil() {
	if !invariants.On {
		return
	}
	invariants.Spoil(e.Values, value.Spoilt)
	if scratch, ok := e.Scratch.(interface{ Reset() }); ok {
		scratch.Reset()
	}
}
