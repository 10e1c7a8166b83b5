// Package table holds reference data whose rows change one by one, as the records of a topic or a file say.
//
// A row holds from its own time on. A deletion ends, from its own time on, the rows of its key that were written
// before it. So the version of a key at time t is the latest row from t or earlier that no deletion has ended by t.
//
//	records.go   turns a record into a row or a deletion
//	versions.go  holds them, answers lookups, and lets go of those that no event can reach
//	spill.go     moves them to disk when they outgrow memory
//	replica.go   follows a topic, and confirms that it has been read to its end
//	shared.go    lends an instance's one copy to its tasks
//
// Nothing here is stored. A task journals the answers that it was given; see task/tables.go.
package table

import (
	"slices"
	"sort"
	"unsafe"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/value"
)

// version is a row, or a deletion.
type version struct {
	row       string // as in join.Lookup; "" for a deletion
	from      value.Time
	seq       uint64 // counts the changes to this copy of the table
	partition int32
	// mayLackEarlier says that the log may have lost earlier versions of this key.
	mayLackEarlier bool
}

// ends reports whether a deletion applies to a row. Partitions are read in no order, so between two of them time decides.
func (deletion *version) ends(row *version) bool {
	if deletion.partition == row.partition {
		return row.seq < deletion.seq
	}
	return row.from <= deletion.from
}

// history is what is held of a key that has more than one row, or a deletion. Both lists are in order of time, then seq.
type history struct{ rows, deletions []version }

// countUpTo counts the versions from t or earlier.
func countUpTo(list []version, t value.Time) int {
	return sort.Search(len(list), func(i int) bool { return list[i].from > t })
}

// Answer is what a lookup gives, and the times [From, To) at which it would give the same.
type Answer struct {
	Row      string
	From, To value.Time
	Seq      uint64 // tells rows apart within one copy of the table; 0 if there is no row
}

// at answers as if the changes after view had not been made.
func (h *history) at(t value.Time, view uint64) Answer {
	answer := Answer{From: value.Beginning, To: value.Never}
	visible := func(v version) bool { return v.seq <= view }
	rows, deletions := countUpTo(h.rows, t), h.deletions[:countUpTo(h.deletions, t)]
	if i := slices.IndexFunc(h.deletions[len(deletions):], visible); i >= 0 {
		answer.To = h.deletions[len(deletions)+i].from
	}
	next := slices.IndexFunc(h.rows[rows:], visible)
	if next >= 0 {
		answer.To = min(answer.To, h.rows[rows+next].from)
	}
	for i := rows - 1; i >= 0; i-- {
		row := &h.rows[i]
		if !visible(*row) {
			continue
		}
		answer.From = max(answer.From, row.from)
		deletion := lastEnding(deletions, row, view)
		if deletion == nil {
			answer.Row, answer.Seq = row.row, row.seq
			return answer
		}
		answer.From = max(answer.From, deletion.from)
	}
	if slices.ContainsFunc(deletions, visible) || slices.ContainsFunc(h.rows[:rows], visible) {
		answer.From = max(answer.From, deletions[len(deletions)-1].from)
	} else if next >= 0 {
		if oldest := &h.rows[rows+next]; oldest.mayLackEarlier {
			answer.Row, answer.Seq = oldest.row, oldest.seq
		}
	}
	return answer
}

func lastEnding(deletions []version, row *version, view uint64) *version {
	for i := range slices.Backward(deletions) {
		if deletion := &deletions[i]; deletion.seq <= view && deletion.ends(row) {
			return deletion
		}
	}
	return nil
}

// versions is one copy of a table. A key is in single, in several, on disk, or nowhere.
type versions struct {
	single  map[string]version
	several map[string]*history
	seq     uint64
	due     container.Timers[dueVersion]
	// completeFrom is the earliest time for which lookups still have all that they need.
	completeFrom value.Time
	bytes        int // of the versions in memory
	// A tombstone has only its message key, in whatever form the producer gave it. So rowKeys finds a row by a hash of that.
	rowKeys map[uint64]string
	spilled spilled
}

func newVersions() *versions {
	return &versions{single: map[string]version{}, several: map[string]*history{}, rowKeys: map[uint64]string{}, completeFrom: value.Beginning}
}

func (vs *versions) at(key string, t value.Time, view uint64) Answer {
	only, found := vs.single[key]
	switch {
	case !found:
		if h := vs.several[key]; h != nil {
			return h.at(t, view)
		} else if vs.spilled.rows != nil {
			return vs.spilled.at(key, t, view)
		}
	case only.seq > view:
	case only.from <= t:
		return Answer{only.row, only.from, value.Never, only.seq}
	case only.mayLackEarlier:
		return Answer{only.row, value.Beginning, only.from, only.seq}
	default:
		return Answer{From: value.Beginning, To: only.from}
	}
	return Answer{From: value.Beginning, To: value.Never}
}

// newest gives the row of a key with the latest time, if it has one.
func (vs *versions) newest(key string) (version, bool) {
	vs.recall(key)
	if h := vs.several[key]; h != nil && len(h.rows) > 0 {
		return h.rows[len(h.rows)-1], true
	}
	only, found := vs.single[key]
	return only, found
}

// versionBytes is about what the maps spend on a version, at their usual load.
const versionBytes = 5 * int(unsafe.Sizeof(version{})+unsafe.Sizeof("")) / 3

func sizeOf(key string, v *version) int { return versionBytes + len(key) + len(v.row) }

func (vs *versions) add(key string, v version) {
	vs.recall(key)
	vs.seq++
	v.seq, vs.bytes = vs.seq, vs.bytes+sizeOf(key, &v)
	h := vs.several[key]
	if h == nil {
		only, found := vs.single[key]
		if !found && v.row != "" {
			vs.single[key] = v
			return
		}
		h = &history{}
		if vs.several[key] = h; found {
			delete(vs.single, key)
			if h.rows = append(make([]version, 0, 2), only); only.from > v.from {
				vs.due.Add(only.from, dueVersion{key, only.seq})
			}
		}
	}
	v.mayLackEarlier = v.mayLackEarlier && countUpTo(h.rows, v.from)+countUpTo(h.deletions, v.from) == 0
	list := &h.rows
	if v.row == "" {
		list = &h.deletions
	}
	*list = slices.Insert(*list, countUpTo(*list, v.from), v)
	vs.due.Add(v.from, dueVersion{key, v.seq})
}

// prune lets go of what no lookup can give whose time is at least horizon and whose view is at least view. With
// keepDeletions it leaves those, for the rows that are still to be read.
func (vs *versions) prune(horizon value.Time, view uint64, keepDeletions bool) {
	vs.pruneMemory(horizon, view, keepDeletions)
	if s := &vs.spilled; s.rows != nil {
		s.prunedTo = min(horizon, value.MaxTime) + value.Tick
		s.rows.TakeDue(s.prunedTo, func(entry spill.Entry) {
			vs.restore(entry)
			vs.pruneMemory(horizon, view, keepDeletions)
			vs.spillIfOver()
		})
	}
}

// nextDue is no later than the first horizon at which prune has anything to do.
func (vs *versions) nextDue() value.Time {
	if s := &vs.spilled; s.rows != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return min(vs.due.Next(), s.rows.Due())
	}
	return vs.due.Next()
}

func (vs *versions) pruneMemory(horizon value.Time, view uint64, keepDeletions bool) {
	for vs.due.Next() <= min(horizon, value.MaxTime) && vs.due.First().seq <= view {
		vs.pruneKey(vs.due.Pop().key, horizon, view, keepDeletions)
	}
	if len(vs.due.Entries) < cap(vs.due.Entries)/8 {
		vs.due.Entries = slices.Clone(vs.due.Entries)
	}
}

func (vs *versions) pruneKey(key string, horizon value.Time, view uint64, keepDeletions bool) {
	h := vs.several[key]
	if h == nil {
		return
	}
	drop := func(v *version, neededUntil value.Time) bool {
		vs.bytes, vs.completeFrom = vs.bytes-sizeOf(key, v), max(vs.completeFrom, neededUntil)
		return true
	}
	if past := h.deletions[:countUpTo(h.deletions, horizon)]; len(past) > 0 {
		h.rows = slices.DeleteFunc(h.rows, func(row version) bool {
			deletion := lastEnding(past, &row, view)
			return deletion != nil && drop(&row, deletion.from)
		})
		h.deletions = slices.DeleteFunc(h.deletions, func(deletion version) bool {
			return !keepDeletions && deletion.from <= horizon && deletion.seq <= view && drop(&deletion, deletion.from)
		})
	}
	last := countUpTo(h.rows, horizon) - 1
	for last > 0 && h.rows[last].seq > view {
		last--
	}
	if last > 0 {
		holding, first := h.rows[last], last
		for i := last - 1; i >= 0; i-- {
			row := &h.rows[i]
			// An older row shows again if a deletion ends only the one that hides it.
			if slices.ContainsFunc(h.deletions, func(deletion version) bool { return deletion.ends(&holding) && !deletion.ends(row) }) {
				first--
				h.rows[first] = *row
			} else {
				drop(row, holding.from)
			}
		}
		clear(h.rows[:first])
		h.rows = h.rows[first:]
	}
	if len(h.rows) <= 1 && len(h.deletions) == 0 {
		if delete(vs.several, key); len(h.rows) == 1 {
			vs.single[key] = h.rows[0]
		}
	}
}

// recheckDeletions queues the deletions that prune was told to keep. Those on disk stay until their key next changes.
func (vs *versions) recheckDeletions() {
	for key, h := range vs.several {
		for _, deletion := range h.deletions {
			vs.due.Add(deletion.from, dueVersion{key, deletion.seq})
		}
	}
}

// dueVersion says that a key may have something to let go once the horizon reaches one of its versions.
type dueVersion struct {
	key string
	seq uint64
}
