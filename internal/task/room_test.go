package task

import (
	"testing"

	"tidemark/internal/disk"
	"tidemark/internal/stream/state"
)

func TestStateAndItsCopyStayWithinTheRoomThatTheBudgetLeaves(t *testing.T) {
	const budget = 1_000_000
	pool, err := disk.NewPool(disk.Options{Directory: t.TempDir()}, budget)
	if err != nil {
		t.Skip(err)
	}
	room := roomForCopy{Disk: pool.Open()}
	defer room.Close()
	for _, share := range []float64{0.1, 1, 1.25, 0.4} {
		room.Limit(budget / 2)
		room.measure([]state.Segment{{Bytes: make([]byte, int(share*budget/2))}})
		limit := float64(room.Limit(budget / 2))
		if both := limit * (1 + share); both > (1+usualCopy)*budget+1 || share <= usualCopy && limit != budget {
			t.Errorf("with a copy of %v times the state, %.0f bytes may stay in memory", share, limit)
		}
	}
}
