package window

import (
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// archiveFileBytes is about the most that a late row has to read back for one slice, unless that is larger.
const archiveFileBytes = 1 << 20

// archive holds the closed slices that have gone to disk. A slice is brought back before it is read or edited.
type archive struct {
	account *operator.Account // nil if nothing may spill
	files   []archiveFile
	// unweighed counts the changes to the closed slices in memory since their size was last added up.
	unweighed int
}

// archiveFile is a segment that holds closed slices, with ends from first to last, and nothing else.
type archiveFile struct {
	state.File
	first, last value.Time
}

// hoppingReviser is the reviser of a tumbling, hopping or snapshot window, as an operator.Archiving.
type hoppingReviser struct {
	*reviser
	window *revisedHopping
}

func (a hoppingReviser) ArchiveTo(account *operator.Account) { a.window.archive.account = account }
func (a hoppingReviser) Recall()                             { a.window.recall(value.Beginning, value.Never) }

func (a hoppingReviser) Archived() (files []state.File) {
	for _, file := range a.window.archive.files {
		files = append(files, file.File)
	}
	return files
}

func (a hoppingReviser) Advance(watermark value.Time) {
	a.reviser.Advance(watermark)
	a.window.spillIfOver()
}

func (a hoppingReviser) Load(from state.Reader) {
	a.reviser.Load(from)
	a.window.spillIfOver()
}

// MergePartial adds a sender's partial aggregate that has come in time.
func (a hoppingReviser) MergePartial(t value.Time, d *state.Decoder) { a.window.MergePartial(t, d) }

// MergeLatePartial adds one whose slice, which holds t, lies behind the sender's watermark.
func (a hoppingReviser) MergeLatePartial(t, watermark value.Time, d *state.Decoder) {
	group, order := a.grouping.loadGroup(d), record.RowOrder{Time: t}.AddedAt(watermark)
	a.hold(edit{time: t, key: a.grouping.key.View(), group: group}, &order, nil)
}

func (r *revisedHopping) spillIfOver() {
	const often = 16 // so that adding up costs a few slices for each change
	if r.archive.account == nil || r.archive.unweighed*often <= len(r.closed) {
		return
	}
	if r.archive.unweighed = 0; !r.archive.account.Hold(r.closedBytes()) {
		return
	}
	for rest := r.closed; len(rest) > 0; {
		bytes := 0
		n := leading(rest, func(c **closedSlice) bool {
			bytes += (*c).size()
			return bytes-(*c).size() < archiveFileBytes
		})
		r.writeOut(rest[:n])
		rest = rest[n:]
	}
	r.dropClosed(len(r.closed))
	r.archive.account.Hold(0)
}

// holding gives a reviser with no state but these slices of ours.
func (r *revisedHopping) holding(closed []*closedSlice) *reviser {
	empty := &revisedHopping{hopping: newHopping(r.op, r.Collector), packer: r.packer, closed: closed}
	return newReviser(empty, &empty.grouping)
}

func (r *revisedHopping) writeOut(closed []*closedSlice) {
	w := state.NewWriter(0, len(r.op.Aggregates))
	r.holding(closed).Save(w)
	file := r.archive.account.Write(w[0].AppendSegment(nil))
	r.archive.files = append(r.archive.files, archiveFile{file, closed[0].end, closed[len(closed)-1].end})
}

// recall brings back the slices that end in (after, last].
func (r *revisedHopping) recall(after, last value.Time) {
	r.archive.files = slices.DeleteFunc(r.archive.files, func(file archiveFile) bool {
		if file.last <= after || file.first > last {
			return false
		}
		parts := make([]int, len(r.op.Aggregates))
		for i := range parts {
			parts[i] = i
		}
		from := state.NewReader([]state.Segment{{Bytes: r.archive.account.Read(file.File)}}, parts, nil)
		newReviser(r, &r.grouping).loadRevising(takeMarks(from))
		r.archive.account.Check(from.Err())
		r.archive.account.Free(file.File)
		return true
	})
}

// forget frees the files whose slices all end at or before last.
func (a *archive) forget(last value.Time) {
	a.files = slices.DeleteFunc(a.files, func(file archiveFile) bool {
		if file.last <= last {
			a.account.Free(file.File)
		}
		return file.last <= last
	})
}
