package local

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	filesource "tidemark/internal/source/file"
)

// MaxLocated is how many dead letters get a line number, which costs a read of the file.
const MaxLocated = 100

// locating passes dead letters to Query.DeadLetter, with their places in the files.
func (q *Query) locating(p *plan.Plan, files *filesource.Files) func(record.DeadLetter) {
	passed := 0
	return func(letter record.DeadLetter) {
		where := letter.Origin
		input := slices.IndexFunc(p.Inputs, func(in *plan.Input) bool { return in.Alias == letter.Origin })
		if passed++; input >= 0 && letter.Partition >= 0 && passed <= MaxLocated {
			where = files.Position(input, letter.Offset)
		}
		if q.DeadLetter != nil {
			q.DeadLetter(letter, where)
		}
	}
}
