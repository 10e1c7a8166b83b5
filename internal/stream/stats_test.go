package stream

import (
	"testing"

	"tidemark/internal/value"
)

func TestDisorderIsMeasuredAlikeUnderAnyRules(t *testing.T) {
	measure := func(rules Rules) InputStats {
		d := start(t, counting, rules, first)
		for offset, seconds := range []int{110, 105, 200, 180, 100} {
			message := event(int64(offset), seconds)
			message.Stamp = at(200)
			d.feed(first, message)
		}
		return d.engine.Stats().Inputs[0]
	}
	want := measure(Rules{OutOfOrder: value.Hour, LateArrival: value.Never})
	for _, drop := range []bool{false, true} {
		got := measure(Rules{OutOfOrder: 5 * value.Second, LateArrival: value.Minute, Drop: drop})
		if got.Disorder != want.Disorder || got.Lateness != want.Lateness {
			t.Errorf("with drop %v: got %+v, want %+v", drop, got, want)
		}
		// The last event is both late and out of order.
		if !drop && got.Adjusted() != 4 {
			t.Errorf("%d events count as adjusted, want 4", got.Adjusted())
		}
	}
}
