package redis

import (
	"cmp"
	"math/bits"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// A stamp is 64 characters, the longest value that keeps a hash compact, and sorts by its bytes. Each character
// holds six bits. It opens with
//
//	as of (11) | finality (1: "1" provisional or retracted, "2" incomplete, "3" complete) | generation (11)
//
// and goes on by finality, where ~ marks a number that keeps only its leading bits once it is very large:
//
//	complete     arrival (11) | partition (4) | offset (11) | index (~4) | branch (11)
//	incomplete   time (11) | arrival (11) | partition (4) | offset (~8) | index (~3) | branch (~4)
//	provisional  revision (11) | time (11) | partition (4) | offset (11) | branch (~3) | retracted (1)
//
// lua/stamp.lua reads the same layout. Another layout would take other finality characters as its version.
const stampDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~"

const (
	digitBits       = 6
	wordDigits      = 11
	partitionDigits = 4
)

func appendStamp(dst []byte, version *record.ResultVersion, order *record.RowOrder, generation value.Time) []byte {
	dst = appendInstant(dst, version.AsOf)
	dst = appendDigits(dst, uint64(rank(version)), 1)
	dst = appendInstant(dst, generation)
	switch version.Finality {
	case record.Complete:
		dst = appendInstant(dst, order.Arrival)
		dst = appendDigits(dst, uint64(order.Partition), partitionDigits)
		dst = appendDigits(dst, uint64(order.Offset), wordDigits)
		dst = appendRounded(dst, uint64(order.Index), 4)
		return appendDigits(dst, order.Branch, wordDigits)
	case record.Incomplete:
		dst = appendInstant(appendInstant(dst, order.OwnTime()), order.Arrival)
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

// rank is the finality that a stamp holds: a retraction competes with provisional rows as one of them.
func rank(version *record.ResultVersion) record.Finality {
	return max(version.Finality, record.Provisional)
}

func isFinal(version *record.ResultVersion) bool { return version.Finality > record.Provisional }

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

// supersedes reports whether row i would replace row j in Redis, without making their stamps.
func supersedes(results *record.Results, i, j int) bool {
	a, b := &results.Versions[i], &results.Versions[j]
	switch {
	case isFinal(a) != isFinal(b):
		return isFinal(a)
	case a.AsOf != b.AsOf:
		return a.AsOf > b.AsOf
	case rank(a) != rank(b):
		return rank(a) > rank(b)
	case a.Revision != b.Revision:
		return a.Revision > b.Revision
	default:
		p, q := results.Rows.Orders[i], results.Rows.Orders[j]
		p.Time, q.Time = p.OwnTime(), q.OwnTime()
		return cmp.Or(p.Compare(&q), cmp.Compare(b.Finality, a.Finality)) > 0
	}
}
