package record

import "tidemark/internal/value"

// A change is a row that takes effect at one time and has the timestamp of another: a row given late, or the
// retraction of one given before. Its Time is when it takes effect, so it obeys the watermark and sorts as any row
// does, and Moved leads back to its timestamp. The marks are the top bits of Index, which no message has enough
// events to reach.
const (
	changeBit     = 1 << 31
	retractionBit = 1 << 30
	forgottenBit  = 1 << 29
)

// AddedAt is the order of the row at p when it is given at a later time. The row keeps its timestamp.
func (p RowOrder) AddedAt(at value.Time) RowOrder {
	p = p.Plain()
	p.Time, p.Moved, p.Index = at, at-p.Time, p.Index|changeBit
	return p
}

// RetractedAt is the order of the row that withdraws the one at p. The two must have the same values.
func (p RowOrder) RetractedAt(at value.Time) RowOrder {
	p = p.AddedAt(at)
	p.Index |= retractionBit
	return p
}

// GivenAt is AddedAt, but leaves an ordinary row that is given at its own time as it is.
func (p RowOrder) GivenAt(at value.Time) RowOrder {
	if p.Time == at && !p.IsChange() {
		return p
	}
	return p.AddedAt(at)
}

// ForgottenAt is RetractedAt for a row whose state has outlived its retention. Later operators no longer count
// the row, but its document stays.
func (p RowOrder) ForgottenAt(at value.Time) RowOrder {
	p = p.RetractedAt(at)
	p.Index |= forgottenBit
	return p
}

// Identity is what a row and its retraction have in common. It leaves out the task that a group's row came from.
func (p RowOrder) Identity() RowOrder {
	if p = p.Plain(); p.Arrival == 0 {
		p.Partition = 0
	}
	p.Moved = 0
	return p
}

// IsForgotten reports whether the order came from ForgottenAt.
func (p *RowOrder) IsForgotten() bool { return p.Index&forgottenBit != 0 }

// IsChange reports whether the order came from AddedAt or RetractedAt.
func (p *RowOrder) IsChange() bool { return p.Index&changeBit != 0 }

// IsRetraction reports whether the order came from RetractedAt or ForgottenAt.
func (p *RowOrder) IsRetraction() bool { return p.Index&retractionBit != 0 }

// Timestamp is the row's System.Timestamp().
func (p *RowOrder) Timestamp() value.Time {
	if p.IsChange() {
		return p.OwnTime()
	}
	return p.Time
}

// Plain is the order that a change would have as an ordinary row. Any other order is returned as it is.
func (p RowOrder) Plain() RowOrder {
	if p.IsChange() {
		p.Time, p.Moved, p.Index = p.OwnTime(), 0, p.Index&^(changeBit|retractionBit|forgottenBit)
	}
	return p
}
