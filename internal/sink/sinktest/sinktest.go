// Package sinktest is the conformance suite that every sink passes: replay, lost reply, stale owner, rejected row
// and corrections.
//
// The suite writes rows of two columns, id (text) and n (bigint), where n is also the row's position and its time in
// seconds. An upserting sink is set up to key them by id, of which there are three. An appending one gets a single id.
package sinktest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// Harness is one empty destination.
type Harness struct {
	// Appends says that the sink keeps every row, in order, and not the latest of each id.
	Appends bool
	// TakesUpdates says that an appending sink takes corrections and deletions, as any other must.
	TakesUpdates bool
	// AtLeastOnce lets an appending sink repeat rows. Their first copies must still be in order.
	AtLeastOnce bool
	// Open gives the sink of a task's new owner. The suite closes it.
	Open func(sink.Writer) sink.Sink
	// Read gives the n of each row that a reader sees: in order if the sink appends, and otherwise in any.
	Read func() []int64
	// LoseReply makes the next Write, or the Verify after it, take effect and then fail.
	LoseReply func()
	// Unfit is an id that the sink rejects, or nil if it rejects no row.
	Unfit *value.Value
}

// Run runs the suite. It calls start for each case.
func Run(t *testing.T, start func(*testing.T) Harness) {
	t.Helper()
	for name, run := range map[string]func(*trial){
		"replay":                     replay,
		"lost reply, then a retry":   func(c *trial) { lostReply(c, false) },
		"lost reply, then a restore": func(c *trial) { lostReply(c, true) },
		"stale owner":                staleOwner,
		"rejected row, dropped":      droppedRow,
		"rejected row, retried":      retriedRow,
		"corrections":                corrections,
	} {
		t.Run(name, func(t *testing.T) { run(&trial{T: t, Harness: start(t)}) })
	}
}

// replay writes rows again, cut into other batches, as a task does after a restore.
func replay(c *trial) {
	first := c.newOwner()
	c.write(first, c.rows(0, 4))
	c.write(first, c.rows(4, 7))
	c.expect(upTo(7))
	second := c.newOwner()
	c.write(second, c.rows(0, 2))
	c.expect(upTo(7))
	c.write(second, c.rows(2, 9))
	c.expect(upTo(9))
}

func lostReply(c *trial, restore bool) {
	s := c.newOwner()
	c.write(s, c.rows(0, 2))
	c.LoseReply()
	_, err := c.try(s, c.rows(2, 6), true)
	if err == nil {
		c.Fatal("the reply was lost, and the sink reported success")
	}
	if restore || retry.IsPermanent(err) && c.AtLeastOnce {
		s = c.newOwner()
		c.write(s, c.rows(0, 3))
		c.write(s, c.rows(3, 6))
	} else {
		c.write(s, c.rows(2, 6))
	}
	c.expect(upTo(6))
	c.write(s, c.rows(6, 8))
	c.expect(upTo(8))
}

// staleOwner wakes an owner that was paused while its successor went further. It may be refused or ignored.
func staleOwner(c *trial) {
	stale := c.newOwner()
	c.write(stale, c.rows(0, 3))
	successor := c.newOwner()
	c.write(successor, c.rows(0, 9))
	for range 2 {
		if _, err := c.try(stale, c.rows(3, 6), true); err != nil && !errors.Is(err, sink.ErrRolledBack) {
			c.Fatalf("the stale owner got %v", err)
		}
		c.expect(upTo(9))
	}
	c.write(successor, c.rows(9, 11))
	c.expect(upTo(11))
}

// droppedRow is on_error: drop. A replay must reject the same rows, as their dead letters may not have been stored.
func droppedRow(c *trial) {
	for range 2 {
		c.expectRejected(c.newOwner(), c.rows(0, 5, 1, 3), false, 1, 3)
		c.expect([]int64{0, 2, 4})
	}
}

// retriedRow is on_error: retry. Nothing is appended past the row, so that it keeps its turn.
func retriedRow(c *trial) {
	s := c.newOwner()
	for range 2 {
		c.expectRejected(s, c.rows(0, 3, 1), true, 1)
		if c.Appends {
			c.expect([]int64{0})
		} else {
			c.expect([]int64{0, 2})
		}
	}
	c.write(s, c.rows(0, 3))
	c.expect(upTo(3))
}

type trial struct {
	*testing.T
	Harness
	owners   int
	updating bool
}

func (c *trial) newOwner() sink.Sink {
	c.owners++
	s := c.Open(sink.Writer{Job: "job", Run: "job", Task: "p0", Owner: fmt.Sprint("owner", c.owners), Generation: value.UnixEpoch, Updating: c.updating})
	c.Cleanup(s.Close)
	return s
}

func (c *trial) id(n int64) string {
	if c.Appends {
		return "k"
	}
	return fmt.Sprint("k", n%3)
}

// rows gives those from first up to end, some of them with the unfit id.
func (c *trial) rows(first, end int64, unfit ...int64) *record.Results {
	if len(unfit) > 0 && c.Unfit == nil {
		c.Skip("the sink rejects no row")
	}
	results := &record.Results{Names: []string{"id", "n"}, Rows: record.Batch{Width: 2}, First: uint64(first)}
	for n := first; n < end; n++ {
		id, at := value.Text(c.id(n)), value.UnixEpoch+value.Time(n)*value.Second
		if slices.Contains(unfit, n) {
			id = *c.Unfit
		}
		results.Rows.Append([]value.Value{id, value.Bigint(n)}, record.RowOrder{Time: at, Arrival: at, Offset: n})
		results.Versions = append(results.Versions, record.ResultVersion{AsOf: at, Finality: record.Complete})
	}
	return results
}

// try writes and verifies, as a task does before a checkpoint.
func (c *trial) try(s sink.Sink, results *record.Results, stopAtRejected bool) ([]sink.Rejection, error) {
	rejections, err := s.Write(c.Context(), results, stopAtRejected)
	if err != nil {
		return nil, err
	}
	return rejections, s.Verify(c.Context())
}

func (c *trial) write(s sink.Sink, results *record.Results) {
	c.Helper()
	c.expectRejected(s, results, true)
}

func (c *trial) expectRejected(s sink.Sink, results *record.Results, stopAtRejected bool, want ...int) {
	c.Helper()
	rejections, err := c.try(s, results, stopAtRejected)
	if err != nil {
		c.Fatal(err)
	}
	if !slices.EqualFunc(rejections, want, func(got sink.Rejection, row int) bool { return got.Row == row && got.Reason != "" }) {
		c.Fatalf("rejected %v, want rows %v, each with a reason", rejections, want)
	}
}

// expect checks that the destination is as if those rows had been written once each, in order.
func (c *trial) expect(written []int64) {
	c.Helper()
	got, want := c.Read(), written
	switch {
	case !c.Appends:
		got, want = slices.Sorted(slices.Values(got)), nil
		for i, n := range written {
			if !slices.ContainsFunc(written[i+1:], func(later int64) bool { return c.id(later) == c.id(n) }) {
				want = append(want, n)
			}
		}
	case c.AtLeastOnce:
		var firstCopies []int64
		for _, n := range got {
			if !slices.Contains(firstCopies, n) {
				firstCopies = append(firstCopies, n)
			}
		}
		got = firstCopies
	}
	if !slices.Equal(got, want) {
		c.Fatalf("the destination holds %v, want %v", got, want)
	}
}

func upTo(end int64) (all []int64) {
	for n := range end {
		all = append(all, n)
	}
	return all
}
