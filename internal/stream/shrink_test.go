package stream

import (
	"slices"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// longAfterABurst makes the next Advance rebuild the operators.
var longAfterABurst = peak{items: 1 << 30, at: value.Beginning}

func TestShrinkingChangesNoResult(t *testing.T) {
	shrunk := 0
	for seed := range *seeds / 4 {
		options := OutputOptions{Ordered: true}
		if seed%2 == 0 {
			options = OutputOptions{ProvisionalID: []string{"k", "t"}}
		}
		x := newTrial(t, seed, options)
		x.play(x.rng, func() {
			x.engine.peak = longAfterABurst
			if x.engine.Advance(); x.engine.peak != longAfterABurst {
				shrunk++
			}
			x.engine.EmitProvisional()
		})
		x.finish()
		x.results["output"] = slices.DeleteFunc(x.results["output"], func(r result) bool { return r.version.Finality <= record.Provisional })
		if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, value.Never), slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
	}
	if shrunk < *seeds/4 {
		t.Fatalf("the state shrank only %d times", shrunk)
	}
}

func TestReceiverGoesOnAfterShrinking(t *testing.T) {
	var receiver *driver
	side := func(role Role) *driver {
		options := plan.Options{Broker: true, Repartition: 2, Inputs: []plan.InputOptions{{Name: "a"}}}
		return newDriver(t, counting+", k", options, func(c *Config) {
			c.Role, c.Rules.LateArrival, c.Plan.Receivers = role, value.Never, 1
			c.Link.Send = func(_ int, fragment []byte) {
				if err := receiver.engine.Receive([]record.Message{{Payload: fragment}}); err != nil {
					t.Fatal(err)
				}
				receiver.engine.peak = longAfterABurst
				receiver.engine.Advance()
			}
		})
	}
	sender := side(Sender)
	receiver = side(Receiver)
	sender.engine.Open(first, false)
	for offset, seconds := range []int{1, 2, 3, 11} {
		sender.feed(first, event(int64(offset), seconds))
		sender.engine.Post(int64(offset) + 1)
	}
	receiver.expect("counts", "10:3")
}

func TestSteadyWindowIsNotRebuiltEachTimeThatItCloses(t *testing.T) {
	d := start(t, counting+", id", Rules{LateArrival: value.Never}, first)
	built := d.engine.graph
	for window := range 3 {
		var messages []record.Message
		for id := range int64(2 * fewItems) {
			messages = append(messages, event(int64(window)*3*fewItems+id, 10*window+5))
		}
		d.feed(first, messages[0])
		d.feed(first, messages[1:]...)
		d.feed(first, event(messages[len(messages)-1].Offset+1, 10*window+10))
	}
	if d.engine.graph != built {
		t.Error("the operators were rebuilt")
	}
}
