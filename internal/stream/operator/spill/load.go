package spill

import (
	"slices"

	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Layout says how to read the segments of an operator that an earlier query may have saved; see state.NewReader.
type Layout struct {
	Parts   []int
	Columns []state.Columns
	Same    bool // they are as today's operator would save them
}

func (l Layout) load(into operator.Stateful, segments []state.Segment) error {
	r := state.NewReader(segments, l.Parts, l.Columns)
	into.Load(r)
	return r.Err()
}

// Load gives a new operator its stored state. What does not fit the budget goes to disk a key group at a time, and is
// never in memory whole. The Spiller may be nil, whatever the segments were saved by.
func Load(into operator.Stateful, spiller Spiller, segments []state.Segment, layout Layout) error {
	if spiller != nil && spiller.base() == nil {
		return spiller.stream(segments, layout)
	} else if spiller != nil {
		if over, err := spiller.base().wouldSpill(segments, layout); err != nil {
			return err
		} else if over {
			return spiller.stream(segments, layout)
		}
	}
	return loadWhole(into, segments, layout)
}

func loadWhole(into operator.Stateful, segments []state.Segment, layout Layout) error {
	var all []state.Segment
	err := eachStored(segments, func(plain state.Segment) error {
		all = append(all, plain)
		return nil
	}, func(_ int, runs [][]byte) (err error) {
		all, err = appendKeys(all, runs)
		return err
	})
	if err != nil {
		return err
	}
	return layout.load(into, all)
}

// LoadEach is Load for a caller that spills by itself. It opens a segment, or some keys of a run, at a time.
func LoadEach(segments []state.Segment, layout Layout, load func(state.Reader)) error {
	return eachPlain(segments, func(some []state.Segment) error {
		r := state.NewReader(some, layout.Parts, layout.Columns)
		load(r)
		return r.Err()
	})
}

// eachPlain visits each segment that is no run alone, and the keys of the runs in batches.
func eachPlain(segments []state.Segment, visit func([]state.Segment) error) error {
	return eachStored(segments, func(plain state.Segment) error {
		return visit([]state.Segment{plain})
	}, func(_ int, runs [][]byte) error {
		keys, err := appendKeys(nil, runs)
		for some := range slices.Chunk(keys, batchItems) {
			if err == nil {
				err = visit(some)
			}
		}
		return err
	})
}

// wouldSpill judges the size that a state would have in memory by its largest segment of keys.
func (r *resident) wouldSpill(segments []state.Segment, layout Layout) (bool, error) {
	const surelyOver = 64 << 20
	total := state.Size(segments)
	if r.account.Hold(0); total == 0 || total*mostExpansion < r.account.Share() {
		return false, nil
	} else if total > surelyOver && r.account.Hold(total) { // and its largest segment might not fit
		r.account.Hold(0)
		return true, nil
	}
	largest, c := slices.MaxFunc(segments, func(a, b state.Segment) int { return a.Len() - b.Len() }), r.worker()
	data, err := largest.Read()
	if err == nil {
		err = loadWhole(c.whole, []state.Segment{{Bytes: data}}, layout)
	}
	if err != nil {
		return false, err
	}
	size := int(float64(c.whole.Size()) / float64(len(data)) * float64(total))
	if isRun(data) {
		size += total * loadingOverhead
	}
	over := r.account.Hold(size)
	if over {
		r.noteExpansion(size, total)
		r.account.Hold(0)
	}
	return over, nil
}

// loadingOverhead is about how many times their size records take while they are loaded all at once.
const loadingOverhead = 8

// eachStored reads segments one at a time, except that it hands over the runs of a key group together.
func eachStored(segments []state.Segment, plain func(state.Segment) error, runs func(group int, runs [][]byte) error) error {
	var gathered [][]byte
	for i, segment := range segments {
		data, err := segment.Read()
		if err != nil {
			return err
		}
		if isRun(data) {
			if !isWhole(data) {
				return value.ErrCorrupt
			}
			gathered = append(gathered, data)
		} else if err := plain(state.Segment{Bytes: withoutLabel(data)}); err != nil {
			return err
		}
		if len(gathered) > 0 && (i+1 == len(segments) || segments[i+1].FirstGroup != segment.FirstGroup) {
			if err := runs(int(segment.FirstGroup), gathered); err != nil {
				return err
			}
			gathered = nil
		}
	}
	return nil
}
