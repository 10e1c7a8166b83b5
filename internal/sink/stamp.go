package sink

import (
	"cmp"
	"math/bits"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Stamp says which of two rows for one document is the newer. An upserting sink stores it beside the row, and writes
// a row only if its stamp replaces the stored one. A stamp comes from the events alone, never from the time of the
// write, so rows may be sent any number of times and in any order. With a total for each minute under one key:
//
//  1. Instance A sends the total as of 10:01, and the request is held up in the network.
//  2. Kafka gives A's task to instance B, which restores, computes 10:01 again and writes it.
//  3. B writes the total as of 10:02. Its stamp is later, so it replaces 10:01.
//  4. A's request arrives. Its stamp is earlier than the stored one, so nothing changes.
//  5. B crashes, and its successor replays 10:02. The stamps are equal, so nothing changes, and a change stream
//     gets no second entry.
//  6. Someone mends the query, resets the job and runs it again. The new run has a later generation, so its 10:02
//     replaces the old one, while its 10:01 still does not.
//
// A result that a late event corrects or deletes keeps its time, and has the time of the correction as its revision.
// So it replaces the first result and the earlier corrections, and still not the result for a later time.
//
// Replaces defines the order. redis/lua/stamp.lua repeats it on the text, inside Redis, and TestLuaOrdersStampsAsGoDoes
// holds the two together.
type Stamp struct {
	Version    *record.ResultVersion
	Order      *record.RowOrder
	Generation value.Time
}

// StampOf gives the stamp of a row, which is valid for as long as the results are.
func StampOf(results *record.Results, row int, generation value.Time) Stamp {
	return Stamp{&results.Versions[row], &results.Rows.Orders[row], generation}
}

// IsFinal reports whether the row is neither provisional nor the retraction of a provisional one.
func (s Stamp) IsFinal() bool { return s.Version.Finality > record.Provisional }

// Replaces reports whether a row with this stamp is written over one with the old stamp.
func (s Stamp) Replaces(old Stamp) bool {
	a, b := s.Version, old.Version
	switch {
	case s.IsFinal() != old.IsFinal() && s.Generation == old.Generation:
		return s.IsFinal()
	case !s.IsFinal() && b.Finality == record.Complete:
		return false
	case a.AsOf != b.AsOf:
		return a.AsOf > b.AsOf
	case rank(a) != rank(b):
		return rank(a) > rank(b)
	case s.Generation != old.Generation:
		return s.Generation > old.Generation
	case !s.IsFinal() && a.Revision != b.Revision:
		return a.Revision > b.Revision
	default:
		p, q := s.place(), old.place()
		return cmp.Or(cmp.Compare(p.Time, q.Time), cmp.Compare(a.Revision, b.Revision), p.Compare(&q), cmp.Compare(b.Finality, a.Finality)) > 0
	}
}

// place is the row's order as far as the stamp holds it.
func (s Stamp) place() record.RowOrder {
	order := *s.Order
	order.Partition &= 1<<(partitionDigits*digitBits) - 1
	if order.Time = order.OwnTime(); s.Version.Revision != 0 {
		order.Arrival = 0
	}
	return order
}

// A stamp's text is 64 characters, the longest value that keeps a Redis hash compact. Two final stamps, or two that are
// not, sort by their bytes. Each character holds six bits. It opens with
//
//	as of (11) | finality (1: "1" provisional or retracted, "2" incomplete, "3" complete) | generation (11)
//
// and goes on by finality, where ~ marks a number that keeps only its leading bits once it is very large:
//
//	complete     arrival (11) | partition (4) | offset (11) | index (~4) | branch (11)
//	incomplete   time (11) | arrival (11) | partition (4) | offset (~8) | index (~3) | branch (~4)
//	provisional  revision (11) | time (11) | partition (4) | offset (11) | branch (~3) | retracted (1)
//
// In a corrected result, the revision takes the place of the arrival. Eleven characters hold 66 bits, and a revision
// sets the 65th, so it sorts above every arrival.
//
// redis/lua/stamp.lua reads the same layout. Another layout would take other finality characters as its version.
const stampDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~"

const (
	digitBits       = 6
	wordDigits      = 11
	partitionDigits = 4
)

// AppendText adds the stamp as it is stored.
func (s Stamp) AppendText(dst []byte) []byte {
	version, order := s.Version, s.Order
	dst = appendInstant(dst, version.AsOf)
	dst = appendDigits(dst, uint64(rank(version)), 1)
	dst = appendInstant(dst, s.Generation)
	switch version.Finality {
	case record.Complete:
		dst = s.appendArrival(dst)
		dst = appendDigits(dst, uint64(order.Partition), partitionDigits)
		dst = appendDigits(dst, uint64(order.Offset), wordDigits)
		dst = appendRounded(dst, uint64(order.Index), 4)
		return appendDigits(dst, order.Branch, wordDigits)
	case record.Incomplete:
		dst = s.appendArrival(appendInstant(dst, order.OwnTime()))
		dst = appendDigits(dst, uint64(order.Partition), partitionDigits)
		dst = appendRounded(dst, uint64(order.Offset), 8)
		dst = appendRounded(dst, uint64(order.Index), 3)
		return appendRounded(dst, order.Branch, 4)
	default:
		dst = appendDigits(dst, version.Revision, wordDigits)
		dst = appendInstant(dst, order.Time)
		dst = appendDigits(dst, uint64(order.Partition), partitionDigits)
		dst = appendDigits(dst, uint64(order.Offset), wordDigits)
		dst = appendRounded(dst, order.Branch, 3)
		return appendDigits(dst, uint64(record.Provisional-version.Finality), 1)
	}
}

func (s Stamp) appendArrival(dst []byte) []byte {
	const lowBits = (wordDigits - 1) * digitBits
	if revision := s.Version.Revision; revision != 0 {
		return appendDigits(appendDigits(dst, 1<<(64-lowBits)|revision>>lowBits, 1), revision, wordDigits-1)
	}
	return appendInstant(dst, s.Order.Arrival)
}

// rank is the finality that a stamp holds: a retraction competes with provisional rows as one of them.
func rank(version *record.ResultVersion) record.Finality {
	return max(version.Finality, record.Provisional)
}

// appendInstant flips the sign bit, so that value.Beginning sorts first.
func appendInstant(dst []byte, t value.Time) []byte {
	return appendDigits(dst, uint64(t)^1<<63, wordDigits)
}

func appendDigits(dst []byte, n uint64, digits int) []byte {
	for shift := (digits - 1) * digitBits; shift >= 0; shift -= digitBits {
		dst = append(dst, stampDigits[n>>shift&(1<<digitBits-1)])
	}
	return dst
}

// appendRounded writes n like a float: one digit of exponent, then the leading bits.
func appendRounded(dst []byte, n uint64, digits int) []byte {
	dropped := max(bits.Len64(n)-(digits-1)*digitBits, 0)
	return appendDigits(appendDigits(dst, uint64(dropped), 1), n>>dropped, digits-1)
}
