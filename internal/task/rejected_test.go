package task

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

func TestFloodOfRejectedRowsKeepsTheSameLettersInAnyOrder(t *testing.T) {
	const first, rows = 70, 5*sink.MaxDeadLetters + 3
	var gathered rejectedRows
	gathered.beginOp(first)
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(rows) {
		results := record.Results{Names: []string{"n"}, Rows: record.Batch{Width: 1}, Versions: []record.ResultVersion{{Finality: record.Complete}}, First: first + uint64(i)}
		results.Rows.Append([]value.Value{value.Bigint(int64(n))}, record.RowOrder{Offset: int64(n)})
		gathered.add("out", &results, []sink.Rejection{{}})
		if held := len(gathered.ops[0].rows); held > 2*sink.MaxDeadLetters {
			t.Fatalf("%d rows are held", held)
		}
	}
	stored := 0
	_ = gathered.take(func(position uint64, letters []record.DeadLetter) error {
		for i, letter := range letters {
			if want := `{"n":` + value.Bigint(int64(position)+int64(i)-first).String() + "}"; string(letter.Payload) != want {
				t.Fatalf("position %d has %s", position+uint64(i), letter.Payload)
			}
		}
		stored += len(letters)
		return nil
	})
	if stored != sink.MaxDeadLetters {
		t.Errorf("%d letters", stored)
	}
}
