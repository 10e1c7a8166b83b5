package sinktest

import (
	"errors"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// Tombstone is what Harness.Read gives for a deletion that an appending sink holds.
const Tombstone = -1

// history is the n of each version of one result: it is corrected, deleted, brought back and deleted again.
var history = []int64{0, 1, Tombstone, 3, Tombstone}

// corrections writes each version while a stale owner and a replay send the earlier ones, and loses some replies.
func corrections(c *trial) {
	if c.Appends && !c.TakesUpdates {
		c.Skip("the sink takes no updates")
	}
	c.updating = true
	stale := c.newOwner()
	c.write(stale, c.versions(0, 1))
	for end := 2; end <= len(history); end++ {
		owner := c.newOwner()
		c.write(owner, c.versions(0, end-1))
		c.expectHistory(end - 1)
		c.LoseReply()
		if _, err := c.try(owner, c.versions(end-1, end), true); err == nil {
			c.Fatal("the reply was lost, and the sink reported success")
		}
		c.write(owner, c.versions(end-1, end))
		c.expectHistory(end)
		for old := range end - 1 {
			if _, err := c.try(stale, c.versions(old, old+1), true); err != nil && !errors.Is(err, sink.ErrRolledBack) {
				c.Fatalf("the stale owner got %v", err)
			}
			c.expectHistory(end)
		}
	}
}

func (c *trial) versions(first, end int) *record.Results {
	results := c.rows(int64(first), int64(first))
	for n := first; n < end; n++ {
		results.Rows.Append([]value.Value{value.Text(c.id(0)), value.Bigint(int64(n))}, record.RowOrder{Time: value.UnixEpoch})
		version := record.ResultVersion{AsOf: value.UnixEpoch, Finality: record.Complete, Deleted: history[n] == Tombstone}
		if n > 0 {
			version.Revision = uint64(value.UnixEpoch + value.Time(n))
		}
		results.Versions = append(results.Versions, version)
	}
	return results
}

func (c *trial) expectHistory(end int) {
	c.Helper()
	want := history[:end]
	if !c.Appends {
		want = slices.DeleteFunc([]int64{history[end-1]}, func(n int64) bool { return n == Tombstone })
	}
	if got := c.Read(); !slices.Equal(got, want) {
		c.Fatalf("the destination holds %v, want %v", got, want)
	}
}
