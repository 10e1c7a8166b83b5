package plan

import "tidemark/internal/value"

// These methods say where the windows of a tumbling or hopping Window lie. Only they are right for a calendar
// window too, so operators do no arithmetic of their own with Size, Hop and Offset.

// EndFrom is the first end of a window at or after t.
func (w *Window) EndFrom(t value.Time) value.Time {
	if c := w.Calendar; c != nil {
		return c.end(c.first(c.end, t))
	}
	return t.CeilTo(w.Hop, w.Offset)
}

// EndAfter is the end of the window after the one that ends at end.
func (w *Window) EndAfter(end value.Time) value.Time { return w.EndFrom(end + value.Tick) }

// Start is the start of the window that ends at end. It serves a sliding window too.
func (w *Window) Start(end value.Time) value.Time {
	if c := w.Calendar; c != nil {
		return c.startOf(end)
	}
	return end - w.Size
}

// Slice gives the first slice (start, end] that ends at or after t. A slice is a stretch of time that some window
// covers, and in which none starts or ends.
func (w *Window) Slice(t value.Time) (start, end value.Time) {
	if c := w.Calendar; c != nil {
		return c.slice(t)
	}
	windowEnd := t.CeilTo(w.Hop, w.Offset)
	if w.Size <= w.Hop {
		return windowEnd - w.Size, windowEnd
	}
	windowStart := t.CeilTo(w.Hop, w.Offset-w.Size)
	return max(windowEnd, windowStart) - w.Hop, min(windowEnd, windowStart)
}

// Overlaps reports whether an event can be in more than one window.
func (w *Window) Overlaps() bool {
	if c := w.Calendar; c != nil && c.Size.Months == 0 && c.Hop.Months > 0 {
		return c.Size.Fixed > value.Time(c.Hop.Months)*28*value.Day
	} else if c != nil && c.Size.Months > 0 && c.Hop.Months == 0 {
		return value.Time(c.Size.Months)*31*value.Day > c.Hop.Fixed
	}
	return w.Kind == Hopping && w.Size > w.Hop
}

// Longest bounds the time from the start of a window to its end.
func (w *Window) Longest() value.Time {
	if c := w.Calendar; c != nil {
		return w.Size + c.clockChange
	}
	return w.Size
}

// LastWindow gives the window whose rows reach op with only filters and projections between, or nil.
func LastWindow(op Operator) *Window {
	for {
		switch op = op.Base().Sources[0]; source := op.(type) {
		case *Window:
			return source
		case *Filter, *Project, *Fallback:
		default:
			return nil
		}
	}
}
