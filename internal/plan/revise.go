package plan

import "tidemark/internal/value"

// Revising says how a window corrects its results for late rows. The zero value says that it does not.
type Revising struct {
	Within      value.Time
	Retractions bool
}

// Revising says how the window corrects its results.
func (w *Window) Revising() Revising { return Revising{} }
