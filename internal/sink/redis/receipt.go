package redis

import (
	"context"
	"strconv"
	"time"
)

// Redis loses acknowledged writes in a failover, or when it restarts from its disk: whatever the replica or the file
// did not have yet. It says nothing of this, so a checkpoint could move past results that are gone. A receipt makes
// the loss visible. It is one key for each owner of each output, and every script call stores its own number there,
// in the same atomic step as its rows:
//
//  1. Calls 1, 2 and 3 write rows, and Redis acknowledges them. The receipt is 3.
//  2. The primary dies. The replica that takes over has calls 1 and 2, so its receipt is 2.
//  3. Call 4 says "the call before me was 3". The script finds 2, writes nothing and fails.
//  4. The sink returns sink.ErrRolledBack. The task restores from its checkpoint, and its replay writes the rows
//     of call 3 again.
//
// If there is no call 4, Verify makes an empty one before the next checkpoint. Redis loses only its latest writes,
// never one from the middle, so a receipt that has reached a number vouches for every call before it. A call whose
// reply was lost is not acknowledged, so no later call asks for it: the task sends its rows again in any case.
//
// The same script checks that the task's journal still has this owner, and the entry that the rows come from. If that
// entry was lost, a replay might compute other rows, and these would stand in their way.
//
// Redis Cluster uses neither check, as a script cannot read keys of another slot. There each write reaches the
// replicas before it counts as acknowledged.

// guard fills in what lua/receipt.lua checks. It chains each call to the one before, so that none runs after another
// has failed. A number is never used twice: the receipt of a failed attempt must not vouch for a later one.
func (p *pipeline) guard() {
	previous := p.acknowledged
	for _, c := range p.calls[:p.used] {
		p.sending = append(p.sending, &c.Call)
		if p.headKey != "" {
			c.Args[0], c.Args[1] = p.writer.Owner, strconv.FormatUint(p.writer.Journaled(), 10)
		}
		if p.receiptKey != "" {
			p.numbered++
			c.Args[2], c.Args[3] = strconv.FormatUint(p.numbered, 10), strconv.FormatUint(previous, 10)
			previous = p.numbered
		}
	}
}

// Verify implements sink.Sink.
func (p *pipeline) Verify(ctx context.Context) error {
	if p.acknowledged == 0 {
		return nil
	}
	p.callFor(verifyScript, p.receiptKey)
	return p.send(ctx, nil)
}

// Close implements sink.Sink.
func (p *pipeline) Close() {
	if p.numbered > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		p.conn.Client.Unlink(ctx, p.receiptKey) // failing that, it expires
	}
}
