package spill

import (
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxFolded bounds what a spilled operator folds in memory, and with it the pause of a checkpoint.
const maxFolded = 32 << 20

// folding spills an Additive operator. Its state is the sum of the resident copy and of every file.
type folding struct {
	resident
	groups  [][]partial   // by key group, oldest first; nil while nothing is on disk
	shards  [][][]partial // by key group, then by shard; see shards.go
	onDisk  int
	due     value.Time // the earliest of the files
	merging merging
}

// partial is a segment that holds some of the rows of one key group.
type partial struct {
	state.File
	label
}

func (f *folding) Push(rows *record.Batch) {
	f.input.Push(rows)
	f.spillIfOver(rows.Len())
}

// MergePartial serves the shuffle. The Advance that follows looks at the budget.
func (f *folding) MergePartial(t value.Time, d *state.Decoder) {
	f.input.(interface {
		MergePartial(value.Time, *state.Decoder)
	}).MergePartial(t, d)
	f.gauge.rows++
}

func (f *folding) Advance(watermark value.Time) {
	if f.due < watermark {
		f.evict()
		f.due = value.Never
		for group := range f.groups {
			f.advanceGroup(group, watermark)
		}
	}
	if f.groups != nil && (f.onDisk == 0 || f.fits(f.onDisk)) {
		f.Recall()
	}
	f.input.Advance(watermark)
	f.spillIfOver(0)
}

func (f *folding) advanceGroup(group int, watermark value.Time) {
	var counts operator.ShardCounts
	if slices.ContainsFunc(f.files(group), func(p partial) bool { return p.due < watermark }) {
		counts = f.countShards(group, watermark)
	}
	f.advanceFiles(&f.groups[group], watermark, func(c instance) {
		if counts != nil {
			c.own.(operator.Sharding).AddCounts(counts)
		}
	})
	for _, p := range f.files(group) {
		f.due = min(f.due, p.due)
	}
}

// advanceFiles passes a watermark through a copy that holds those of the files that are due.
func (f *folding) advanceFiles(files *[]partial, watermark value.Time, prepare func(instance)) {
	var due, later []partial
	for _, p := range *files {
		if p.due < watermark {
			due = append(due, p)
		} else {
			later = append(later, p)
		}
	}
	if *files = later; len(due) > 0 {
		c := f.take(f.worker(), due)
		prepare(c)
		c.input.Advance(watermark)
		f.put(files, c)
	}
}

// take moves files into a copy.
func (f *folding) take(c instance, files []partial) instance {
	stored := 0
	for _, p := range files {
		stored += p.Size()
		f.checkRoom(c, stored)
		f.load(c.own, []state.Segment{{Bytes: f.remove(p)}})
	}
	return c
}

// remove frees a file, and gives its bytes.
func (f *folding) remove(p partial) []byte {
	data := f.account.Read(p.File)
	f.onDisk -= p.Size()
	f.account.Free(p.File)
	return data[labelBytes:]
}

// put writes out a copy that holds one key group.
func (f *folding) put(files *[]partial, c instance) {
	if f.holdsKeys(c) {
		w := state.NewWriter(0, f.parts())
		c.own.Save(w)
		*files = append(*files, f.write(w[0].AppendSegment(nil), c.own.Due()))
	}
}

func (f *folding) write(segment []byte, due value.Time) partial {
	l := label{due, f.largestSet(segment)}
	f.onDisk += labelBytes + len(segment)
	return partial{f.account.Write(l.on(segment)), l}
}

func (f *folding) open() {
	if f.groups == nil {
		f.groups, f.shards = make([][]partial, state.KeyGroups), make([][][]partial, state.KeyGroups)
	}
}

// merge makes one of the files in a list from a position on, and gives its size.
func (f *folding) merge(files *[]partial, from int) int {
	c := f.take(f.worker(), (*files)[from:])
	*files = (*files)[:from]
	before := f.onDisk
	f.put(files, c)
	return f.onDisk - before
}

// add makes a file a group's newest, if it has a label.
func (f *folding) add(group int, file state.File, read readPart) bool {
	l, _, ok := cutLabel(read(min(labelBytes, file.Size()), 0), file.Size())
	if ok {
		f.open()
		f.groups[group] = append(f.groups[group], partial{file, l})
		f.onDisk, f.due = f.onDisk+file.Size(), min(f.due, l.due)
	}
	return ok
}

func (f *folding) spillIfOver(rows int) {
	size := f.measure(rows)
	if over := f.account.Hold(size); over || f.groups != nil && size > maxFolded {
		f.evict()
	}
	if !f.merging.untidy {
		return
	}
	for group := range f.groups {
		f.shardIfLarge(group)
	}
	tidy(&f.merging, f.groups, func(group, from int) int { return f.merge(&f.groups[group], from) })
}

// evict writes the resident copy out, and empties it.
func (f *folding) evict() {
	if f.holdsKeys(f.instance) {
		var used [state.KeyGroups]bool
		var w state.Writer
		w = w.Routed(state.KeyGroups, f.parts(), func(key string) int {
			group := state.KeyGroup(key)
			used[group] = true
			w[group].MakeRoom()
			return group
		})
		f.own.Save(w)
		due, before := f.own.Due(), f.onDisk
		f.open()
		f.due = min(f.due, due)
		var data []byte
		for group, e := range w {
			if used[group] {
				data = e.AppendSegment(data[:0])
				f.groups[group] = append(f.groups[group], f.write(data, due))
			}
		}
		if before == 0 {
			f.noteExpansion(f.gauge.size, f.onDisk)
		}
		f.merging.wrote(f.onDisk - before)
	}
	f.replace(f.newCopy(f.out))
	f.account.Hold(0)
}

func (f *folding) Recall() {
	for group := range f.groups {
		f.take(f.instance, f.files(group))
	}
	f.groups, f.shards, f.due, f.expansion = nil, nil, value.Never, 0
}

func (f *folding) Segments() (segments []state.Segment) {
	if f.groups != nil {
		f.evict() // so that the next checkpoint need not write these rows again
	}
	for group := range f.groups {
		for _, p := range f.files(group) {
			segments = append(segments, f.segment(group, p.File))
		}
	}
	return segments
}

func (f *folding) stream(segments []state.Segment, layout Layout) error {
	segments = f.adopt(segments, layout, f.add)
	for i, segment := range segments {
		data, err := segment.Read()
		if err != nil {
			return err
		}
		if isRun(data) { // the window was divided, since it gave provisional rows or was revised
			return LoadEach(segments[i:], layout, func(r state.Reader) {
				f.own.Load(r)
				f.spillIfOver(0)
			})
		}
		// A segment of one key group becomes a file of its own. If that has the same bytes, the next checkpoint finds it stored.
		_, plain, labelled := cutLabel(data, len(data))
		if labelled && layout.Same {
			f.add(int(segment.FirstGroup), f.account.Write(data), partsOf(data))
			continue
		}
		c, alone := f.instance, segment.FirstGroup == segment.LastGroup
		if alone {
			c = f.worker()
		}
		if err := layout.load(c.own, []state.Segment{{Bytes: plain}}); err != nil {
			return err
		}
		if alone {
			f.open()
			f.due = min(f.due, c.own.Due())
			f.put(&f.groups[segment.FirstGroup], c)
		} else {
			f.spillIfOver(0)
		}
	}
	return nil
}

func (f *folding) Due() value.Time     { return min(f.due, f.own.Due()) }
func (f *folding) Size() int           { return f.own.Size() }
func (f *folding) Load(r state.Reader) { f.own.Load(r) }
