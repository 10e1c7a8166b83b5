package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// order sorts the plan's lists. Steps go by depth and then by what they and their sources do, so their order
// owes nothing to names, to the order of the statements, or to the steps that come after them.
func (p *Plan) order() {
	byName := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	slices.SortFunc(p.Inputs, func(a, b *Input) int { return byName(a.Alias, b.Alias) })
	slices.SortFunc(p.References, func(a, b *Reference) int { return byName(a.Alias, b.Alias) })
	depths, contents := map[Step]int{}, map[Step]uint64{}
	for _, step := range p.Steps {
		content := slices.Clone(Details(step))
		for _, source := range step.Base().Sources {
			depths[step] = max(depths[step], depths[source]+1)
			content = append(content, fmt.Sprint(contents[source]))
		}
		contents[step] = xxh3.HashString(strings.Join(content, "\n"))
		if in, ok := step.(*Input); ok {
			contents[step] = uint64(slices.Index(p.Inputs, in))
		}
	}
	slices.SortStableFunc(p.Steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(contents[a], contents[b]))
	})
}

// Fingerprint gives one line for each input, each step that keeps state and each step that feeds one.
// Plans with equal fingerprints have those steps in the same order and with the same columns, so each can go
// on from the other's checkpoint. Formatting, letter case, aliases, the names of steps and outputs, and
// whatever follows the last state play no part.
func (p *Plan) Fingerprint() []string {
	shapesState := map[Step]bool{}
	for _, step := range slices.Backward(p.Steps) {
		_, isShuffle := step.(*Shuffle) // its rows wait in the internal topic
		if shapesState[step] = shapesState[step] || isShuffle || stateText(step) != ""; shapesState[step] {
			for _, source := range step.Base().Sources {
				shapesState[source] = true
			}
		}
	}
	var lines []string
	numbers := map[Step]int{}
	for _, step := range p.Steps {
		line := strings.Join(Details(step), "; ")
		switch step := step.(type) {
		case *Input:
			if !shapesState[step] {
				line = timeDetail(step)
			}
			line = "input " + strings.ToLower(step.Alias) + ": " + line
		case *Shuffle:
			line += fmt.Sprintf("; %d tasks", p.Receivers)
		default:
			if !shapesState[step] {
				continue
			}
		}
		numbers[step] = len(lines) + 1
		lines = append(lines, line+sourcesText(step, numbers))
	}
	return lines
}
