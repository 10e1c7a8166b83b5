package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// An empty fetch at the high watermark does not prove that a partition is quiet, for two reasons.
//
// A follower dies at 12:00:00. The leader goes on appending and stamping records, but shows none to consumers until it
// drops that follower at 12:00:09. Had time moved meanwhile, nine seconds of punctual events would be late. So we ask
// the leader where its log really ends.
//
// A leader loses touch with the controller, which elects another. The old one is never told, and answers "nothing new"
// for as long as the cut lasts. So we ask the other replicas who leads: see leaderCheck.
//
// Both questions are put after a reading of the clock. If the log ends at our offset and nobody else leads, every
// record that we have not read was appended after that reading, and time may move up to it.

const (
	// proofInterval is the time between rounds of proof. A round costs each broker two small requests.
	proofInterval = 500 * time.Millisecond
	// proofTimeout is short, since the cluster soon stops listing a replica that hangs, and we then need not ask it.
	proofTimeout = 3 * time.Second
	// One round in so many also asks a broker at random, which may know of a leader that the old one never listed.
	roundsPerAnyBroker = 4
)

// emptyFetch is a fetch that gave a partition nothing.
type emptyFetch struct {
	partitionReader *partitionReader
	leader          leader
	next            int64
	epoch           source.Epoch
	sent            time.Time
	atHigh          bool // next was the high watermark, so the partition may be quiet
}

// noteEmpty keeps a partition's latest empty fetch for the next round.
func (b *broker) noteEmpty(e emptyFetch, first bool) {
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	b.empty[e.partitionReader] = e
	if first { // a task reads no further until it has heard from each of its partitions
		b.urgent = true
		signal(b.fetcher.proveNow)
	}
}

// proveRounds starts the rounds of proof. A broker that hangs delays only the partitions that it has a replica of.
func (f *fetcher) proveRounds() {
	ticker := time.NewTicker(proofInterval)
	defer ticker.Stop()
	for round := 1; ; round++ {
		select {
		case <-ticker.C:
		case <-f.proveNow:
		case <-f.ctx.Done():
			return
		}
		var topics []string
		due := f.takeEmpty()
		for _, fetches := range due {
			for _, e := range fetches {
				topics = append(topics, e.leader.topic)
			}
		}
		// Not the fetcher's context: to cancel a request is to close a connection that others share.
		leaderCheck := newLeaderCheck(context.WithoutCancel(f.ctx), f.cluster, topics...)
		for b, fetches := range due {
			go b.prove(leaderCheck, fetches, round%roundsPerAnyBroker == 0)
		}
	}
}

func (f *fetcher) takeEmpty() map[*broker][]emptyFetch {
	f.mu.Lock()
	defer f.mu.Unlock()
	due := map[*broker][]emptyFetch{}
	for _, b := range f.brokers {
		if b.proving || len(b.empty) == 0 {
			continue
		}
		for _, e := range b.empty {
			due[b] = append(due[b], e)
		}
		clear(b.empty)
		b.proving, b.urgent = true, false
	}
	return due
}

// prove tells each partition that it is quiet, that its leader has changed, or why neither is known.
func (b *broker) prove(c *leaderCheck, fetches []emptyFetch, askAnyBroker bool) {
	ends, endsErr := b.logEnds(c.ctx, fetches)
	var judging sync.WaitGroup
	for _, e := range fetches {
		judging.Go(func() {
			err := c.confirm(e.leader)
			if err == nil && e.atHigh {
				if err = endsErr; err == nil {
					err = e.conclude(ends[e.leader.topicPartition], c.began)
				}
			}
			if err != nil && !isStaleLeader(err) || err == nil && askAnyBroker {
				go func() { e.partitionReader.redirect(c.askAnyBroker(e.leader)) }()
			}
			if err != nil && !e.partitionReader.redirect(err) {
				e.partitionReader.notQuiet(err, e.sent)
			}
		})
	}
	judging.Wait()
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	if b.proving = false; b.urgent {
		signal(b.fetcher.proveNow)
	}
}

// logEnds asks where the logs end, counting records that are not yet replicated. For a leader's own epoch, Kafka
// answers OffsetForLeaderEpoch with just that; ListOffsets stops at the high watermark.
func (b *broker) logEnds(ctx context.Context, fetches []emptyFetch) (map[topicPartition]epochEnd, error) {
	var questions []epochQuestion
	for _, e := range fetches {
		if e.atHigh && e.leader.epoch >= 0 {
			questions = append(questions, epochQuestion{e.leader, e.leader.epoch})
		}
	}
	if len(questions) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	if b.tellsEpochEnds == nil {
		can, err := questions[0].tellsEpochEnds(ctx)
		if err != nil {
			return nil, err
		}
		b.tellsEpochEnds = &can
	}
	if !*b.tellsEpochEnds {
		return nil, nil
	}
	return askEpochEnds(ctx, questions)
}

// conclude calls the partition quiet if its log ends at its offset. The end was asked for at that time.
func (e emptyFetch) conclude(end epochEnd, asked time.Time) error {
	switch {
	case end.err != nil:
		return end.err
	case end.known && end.offset > e.next:
		return fmt.Errorf("its leader holds records up to offset %d that are not yet on all in-sync replicas", end.offset)
	case end.known && end.offset == e.next:
		e.partitionReader.deliverQuiet(e.next, e.epoch, value.TimeOf(asked))
	default: // the high watermark is all that this broker tells
		e.partitionReader.deliverQuiet(e.next, e.epoch, value.TimeOf(e.sent))
	}
	return nil
}

// redirect sends the partition to its new leader after its next fetch, if the error names one.
func (pr *partitionReader) redirect(err error) bool {
	change, ok := errors.AsType[staleLeader](err)
	if ok {
		pr.newLeader.Store(&change)
	}
	return ok
}

// notQuiet warns once a partition has gone without records or proof for longer than a change of leader takes.
func (pr *partitionReader) notQuiet(err error, since time.Time) {
	if err = pr.fetcher.cluster.Classify(fmt.Errorf("%s: %w", pr, err)); retry.IsPermanent(err) {
		pr.fail(err)
		return
	}
	pr.log.mu.Lock()
	if pr.unprovenSince.IsZero() {
		pr.unprovenSince = since
	}
	lasting := time.Since(pr.unprovenSince) >= confirmAfter
	pr.log.mu.Unlock()
	if lasting && !pr.closed.Load() {
		pr.log.warnings.Failure("time is waiting for a partition that may hold more records", err)
	}
}
