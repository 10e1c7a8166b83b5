package kafka

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/fault"
	"tidemark/internal/kafkaconn"
)

const (
	longWait   = 500 * time.Millisecond
	shortWait  = 10 * time.Millisecond
	pollGap    = 2 * time.Millisecond // between polls at the end of the log, so that a trickle comes in fewer, larger reads
	fetchBytes = 4 << 20
)

// broker fetches the lanes that one broker leads, over two connections.
//
// When every lane with room is at its end, one long poll waits for them all. A request cannot be withdrawn, so lanes
// that gain room meanwhile, and lanes that are behind, use short fetches on the other connection.
type broker struct {
	fetcher     *fetcher
	address     string
	long, short *wire
	wake        chan struct{}

	// Guarded by fetcher.mu.
	waiting []*lane // those that have gone longest without records come first
	polling bool
	empty   map[*lane]emptyFetch // for the next round of proof
	proving bool
	urgent  bool // the next round should not wait for its time

	tellsEpochEnds *bool // nil until asked; belongs to the goroutine that is proving
}

func newBroker(f *fetcher, address string) (*broker, error) {
	long, err := newWire(f.cluster, address)
	if err != nil {
		return nil, err
	}
	short, err := newWire(f.cluster, address)
	if err != nil {
		long.close()
		return nil, err
	}
	return &broker{fetcher: f, address: address, long: long, short: short, wake: make(chan struct{}, 1), empty: map[*lane]emptyFetch{}}, nil
}

func (b *broker) run() {
	defer b.long.close()
	defer b.short.close()
	for ctx := b.fetcher.ctx; ctx.Err() == nil; {
		lanes, poll, retired := b.take()
		switch {
		case retired:
			return
		case poll:
			go b.fetch(b.long, lanes, longWait)
		case len(lanes) > 0:
			b.fetch(b.short, lanes, shortWait)
		default:
			select {
			case <-b.wake:
			case <-ctx.Done():
			}
		}
	}
}

// take removes the lanes with room from the waiting list. A broker with no lanes left retires.
func (b *broker) take() (lanes []*lane, poll, retired bool) {
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	poll = !b.polling
	b.waiting = slices.DeleteFunc(b.waiting, func(ln *lane) bool {
		if isClosed(ln) {
			return true
		}
		room := ln.hasRoom()
		if room {
			lanes, poll = append(lanes, ln), poll && ln.atEnd()
		}
		return room
	})
	if len(lanes) > 0 {
		b.polling = b.polling || poll
		return lanes, poll, false
	}
	if retired = len(b.waiting) == 0 && !b.polling; retired {
		delete(b.fetcher.brokers, b.address)
	}
	return nil, false, retired
}

// fetch makes one request, and passes each lane on to the waiting list or to a search for its leader.
func (b *broker) fetch(over *wire, lanes []*lane, wait time.Duration) {
	sent := time.Now()
	request := fetchRequest(lanes, wait)
	got, err := over.fetch(b.fetcher.ctx, request)
	var parts map[topicPartition]*part
	if err == nil {
		defer got.release()
		parts, err = partsOf(got), kerr.ErrorForCode(got.code)
	}
	var unfed, fed, lost []*lane
	for _, ln := range lanes {
		before, failure := ln.next, err
		if failure == nil {
			failure = ln.accept(ln.partIn(parts), sent, got.throttle > 0)
		}
		switch {
		case failure == nil && ln.next == before:
			unfed = append(unfed, ln)
		case failure == nil:
			fed = append(fed, ln)
		case ln.stumble(failure):
			ln.outOfRange = ln.outOfRange || errors.Is(failure, kerr.OffsetOutOfRange)
			lost = append(lost, ln)
		}
	}
	if len(lost) > 0 {
		go b.fetcher.findLeaders(lost)
	}
	pause := time.Duration(0)
	if len(unfed) == len(lanes) {
		pause = shortWait // a throttled broker answers at once with nothing
	} else if over == b.long {
		pause = pollGap
	}
	if pause -= time.Since(sent); pause > 0 {
		_ = fault.Sleep(b.fetcher.ctx, pause) // run notices the context's end
	}
	b.putBack(unfed, fed, over == b.long)
}

// putBack moves the lanes that got records to the back: only the first partition with any is sure of a whole batch.
func (b *broker) putBack(unfed, fed []*lane, polled bool) {
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	b.waiting = slices.Concat(unfed, b.waiting, fed)
	b.polling = b.polling && !polled
	signal(b.wake)
}

func fetchRequest(lanes []*lane, wait time.Duration) kmsg.Request {
	request, newest := kmsg.NewPtrFetchRequest(), int16(fetchByID)
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, fetchBytes
	request.IsolationLevel, request.SessionEpoch = readCommitted, -1 // no session: the set of lanes keeps changing
	share := fetchShare()
	for _, ln := range lanes {
		if ln.topicID == noTopicID {
			newest = fetchByName
		}
		// Keep the lanes' order, even if a topic then appears twice; Kafka's own client does the same.
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != ln.topic || request.Topics[n-1].TopicID != ln.topicID {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: ln.topic, TopicID: ln.topicID})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.CurrentLeaderEpoch = ln.id.Partition, ln.next, ln.from.epoch
		// A batch that is cut short is fetched again, so ask for about a whole number of them.
		batch := cmp.Or(ln.batchSize+ln.batchSize/64, share)
		partition.PartitionMaxBytes = int32(max(share/batch, 1) * batch)
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return kafkaconn.UpTo(newest, request)
}

func partsOf(got *reply) map[topicPartition]*part {
	parts := make(map[topicPartition]*part, len(got.parts))
	for i := range got.parts {
		p := &got.parts[i]
		parts[topicPartition{p.topic, p.partition}] = p
	}
	return parts
}

// partIn gives nil if the broker left the lane out, as it does when it throttles.
func (ln *lane) partIn(parts map[topicPartition]*part) *part {
	if p := parts[topicPartition{string(ln.topicID[:]), ln.id.Partition}]; p != nil {
		return p
	}
	return parts[topicPartition{ln.topic, ln.id.Partition}]
}
