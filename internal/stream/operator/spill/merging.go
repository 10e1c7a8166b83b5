package spill

import (
	"cmp"
	"slices"

	"tidemark/internal/stream/state"
)

const (
	// fanIn files of about one size are worth merging. Each byte is then rewritten once for every eightfold growth.
	fanIn = 8
	// mergeRate is how many bytes may be merged for each new one. It bounds how long results wait, and what a checkpoint writes.
	mergeRate = 2
	// A list with more than mostFiles is merged whatever the rate.
	mostFiles = 32
	// Files that come to less than tinyBytes cost more to keep than to merge, so three are enough, whatever the rate.
	tinyBytes = 8 << 10
)

// merging decides which files to merge, and when.
type merging struct {
	credit int
	untidy bool // there are new files
	// overlapping marks the key groups whose files were found to hold the same keys over again.
	overlapping [state.KeyGroups]bool
}

// wrote notes new files. Credit that was not used is gone, so merges never come in a burst.
func (m *merging) wrote(bytes int) {
	if !m.untidy {
		m.credit = min(m.credit, 0)
	}
	m.credit, m.untidy = m.credit+mergeRate*bytes, true
}

// tidy merges the newest files of some groups, first where that gets rid of a file for the fewest bytes. Merge
// replaces a group's files from a position on, and gives the size of what it wrote.
func tidy[T state.Source](m *merging, groups [][]T, merge func(group, from int) int) {
	if !m.untidy {
		return
	}
	m.untidy = false
	type candidate struct{ group, files, bytes int }
	var candidates []candidate
	for group, files := range groups {
		if n, bytes := toMerge(files, m.overlapping[group]); n > 0 {
			candidates = append(candidates, candidate{group, n, bytes})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.bytes/a.files, b.bytes/b.files) })
	for _, c := range candidates {
		if all := len(groups[c.group]); m.credit > 0 || all > mostFiles || c.bytes < tinyBytes {
			written := merge(c.group, all-c.files)
			if m.credit -= written; c.files == all {
				m.overlapping[c.group] = written < c.bytes*3/4
			}
		}
	}
}

// toMerge gives how many of the newest files are worth merging into one, which may be 0, and their size. Files that
// overlap are all merged once they have doubled, so that little room goes to what later ones have replaced.
func toMerge[T state.Source](files []T, overlapping bool) (n, bytes int) {
	largest := 0
	for _, file := range slices.Backward(files) {
		if n > 0 && file.Size() > 2*largest && (len(files) <= mostFiles || n >= fanIn) {
			break
		}
		n, bytes, largest = n+1, bytes+file.Size(), max(largest, file.Size())
	}
	if overlapping && len(files) > 2 {
		all := 0
		for _, file := range files {
			all += file.Size()
		}
		if all > 2*files[0].Size() {
			return len(files), all
		}
	}
	if n < fanIn && (n < 3 || bytes >= tinyBytes) {
		return 0, 0
	}
	return n, bytes
}
