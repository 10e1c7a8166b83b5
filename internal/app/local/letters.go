package local

import (
	"context"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	filesource "tidemark/internal/source/file"
)

// MaxLocated is how many dead letters get a line number, which costs a read of the file.
const MaxLocated = 100

// letters passes dead letters to Query.SetAside, with their places in the files.
type letters struct {
	query *Query
	plan  *plan.Plan
	files *filesource.Files
}

func (l letters) Append(_ context.Context, _ string, first uint64, all []record.DeadLetter) error {
	for n, letter := range all {
		where := letter.Origin
		input := slices.IndexFunc(l.plan.Inputs, func(in *plan.Input) bool { return in.Alias == letter.Origin })
		if input >= 0 && letter.Partition >= 0 && first+uint64(n) < MaxLocated {
			where = l.files.Position(input, letter.Offset)
		}
		if l.query.SetAside != nil {
			l.query.SetAside(letter, where)
		}
	}
	return nil
}

func (letters) Verify(context.Context) error { return nil }
func (letters) Close()                       {}
