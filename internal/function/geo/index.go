package geo

import (
	"slices"

	"github.com/peterstace/simplefeatures/rtree"

	"tidemark/internal/value"
)

// Index finds, among fixed shapes, those that may touch a given one. Goroutines may share it.
type Index struct{ tree *rtree.RTree }

// NewIndex builds an R-tree of the shapes' bounding boxes. An unreadable or empty shape is never a candidate.
func NewIndex(shapes []value.Value) *Index {
	items := make([]rtree.BulkItem, 0, len(shapes))
	for i, shape := range shapes {
		if box, ok := boxOf(shape); ok {
			items = append(items, rtree.BulkItem{Box: box, RecordID: i})
		}
	}
	return &Index{tree: rtree.BulkLoad(items)}
}

// Candidates adds to dst, in ascending order, the indexes of the shapes whose bounding boxes touch shape's.
func (x *Index) Candidates(shape value.Value, dst []int) []int {
	start := len(dst)
	if box, ok := boxOf(shape); ok {
		// The search fails only if its callback does.
		_ = x.tree.RangeSearch(box, func(i int) error {
			dst = append(dst, i)
			return nil
		})
	}
	slices.Sort(dst[start:])
	return dst
}

func boxOf(v value.Value) (rtree.Box, bool) {
	shape, readable := Read(v)
	box, filled := shape.envelope().AsBox()
	return box, readable && filled
}
