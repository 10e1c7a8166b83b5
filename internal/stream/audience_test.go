package stream

import (
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/value"
)

// cluster is a sender and its 64 receivers, and counts the fragments between them.
type cluster struct {
	sender    *driver
	receivers []*driver
	fragments int
}

func newCluster(t *testing.T, query string) *cluster {
	c := new(cluster)
	side := func(role Role) *driver {
		d := newDriver(t, query, plan.Options{Broker: true, Repartition: 64, Inputs: []plan.InputOptions{{Name: "a"}}}, func(config *Config) {
			config.Role, config.Rules.LateArrival = role, 0
			config.Link.Send = func(receiver int, fragment []byte) {
				c.fragments++
				if err := c.receivers[receiver].engine.Receive([]record.Message{{Payload: fragment}}); err != nil {
					t.Fatal(err)
				}
				c.receivers[receiver].engine.Advance()
				c.receivers[receiver].flush()
			}
		})
		d.engine.Open(first, false)
		return d
	}
	c.sender = side(Sender)
	for range 64 {
		c.receivers = append(c.receivers, side(Receiver))
	}
	return c
}

// post gives how many fragments the audience was due.
func (c *cluster) post(audience shuffle.Audience, offset int64) int {
	before := c.fragments
	if audience == shuffle.Everybody || c.sender.engine.PostDue(audience) {
		c.sender.engine.PostTo(audience, offset)
	}
	return c.fragments - before
}

func (c *cluster) results() (count int) {
	for _, receiver := range c.receivers {
		count += len(receiver.results["output"])
	}
	return count
}

func TestIdleSenderWritesOnlyWhenAWindowEnds(t *testing.T) {
	c := newCluster(t, "SELECT id, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY id, Tumbling(second, 60)")
	c.sender.feed(first, event(0, 1))
	c.post(shuffle.Everybody, 1)
	start, sent := c.sender.engine.Watermark(), 0
	for at := start; at < start+190*value.Second; at += value.Second / 2 {
		c.sender.engine.Quiet(first, at+quietMargin)
		c.sender.engine.Advance()
		sent += c.post(shuffle.Waiting, 1)
	}
	if sent != 3*64 || c.results() != 1 {
		t.Errorf("three idle windows took %d fragments and gave %d results", sent, c.results())
	}
	if behind, again := c.post(shuffle.Everybody, 1), c.post(shuffle.Everybody, 1); behind != 64 || again != 0 {
		t.Errorf("two checkpoints sent %d and %d fragments", behind, again)
	}
}

func TestRowsGoOnlyToTheirReceiversAndLeaveNoGap(t *testing.T) {
	c := newCluster(t, "SELECT id, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY id, SessionWindow(second, 1, 60) OVER (PARTITION BY id)")
	for offset := range int64(100) {
		c.sender.feed(first, event(offset, 10*int(offset)))
		if sent := c.post(shuffle.WithRows, offset+1); sent != 1 {
			t.Fatalf("one row took %d fragments", sent)
		}
	}
	if sent := c.post(shuffle.Waiting, 100); sent != 63 || c.results() != 99 {
		t.Errorf("the watermark took %d fragments, and %d sessions have closed", sent, c.results())
	}
}

func TestRestoredSenderWritesToAllUntilItIsPastItsPredecessor(t *testing.T) {
	c := newCluster(t, "SELECT id, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY id, Tumbling(second, 60)")
	c.sender.engine.Resume(0, 0, 1)
	for offset, want := range []int{64, 1} {
		c.sender.feed(first, event(int64(offset), 1))
		before := c.fragments
		if c.sender.engine.PostTo(shuffle.WithRows, int64(offset)+1); c.fragments-before != want {
			t.Errorf("offset %d took %d fragments", offset, c.fragments-before)
		}
	}
}
