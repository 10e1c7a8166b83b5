package kafka

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

const (
	longWait     = 500 * time.Millisecond
	shortWait    = 10 * time.Millisecond
	slowWait     = 10 * time.Second
	pollInterval = 2 * time.Millisecond // between polls at the end of the log, so that a trickle comes in fewer, larger reads
	fetchBytes   = 4 << 20
)

// broker fetches the partitions that one broker leads, over up to three connections.
//
// When every partition with room is at its end, one long poll waits for them all. A request cannot be withdrawn, so partitions
// that gain room meanwhile, and partitions that are behind, use short fetches on a second connection. A partition whose backlog
// does not come in that time moves to the third, where it can wait without delaying the rest: before 3.8, Kafka gives
// up a read from tiered storage when the fetch's wait is over (KIP-1018).
type broker struct {
	fetcher           *fetcher
	address           string
	long, short, slow *connection
	wake              chan struct{}

	// Guarded by fetcher.mu.
	waiting []*partitionReader // those that have gone longest without records come first
	busy    map[*connection]bool
	empty   map[*partitionReader]emptyFetch // for the next round of proof
	proving bool
	urgent  bool // the next round should not wait for its time

	tellsEpochEnds *bool // nil until asked; belongs to the goroutine that is proving
}

func newBroker(f *fetcher, address string) (*broker, error) {
	b := &broker{fetcher: f, address: address, wake: make(chan struct{}, 1), busy: map[*connection]bool{}, empty: map[*partitionReader]emptyFetch{}}
	for _, w := range []**connection{&b.long, &b.short, &b.slow} {
		opened, err := newConnection(f.cluster, address)
		if err != nil {
			b.close()
			return nil, err
		}
		*w = opened
	}
	return b, nil
}

func (b *broker) close() {
	for _, w := range []*connection{b.long, b.short, b.slow} {
		if w != nil {
			w.close()
		}
	}
}

func (b *broker) run() {
	defer b.close()
	for ctx := b.fetcher.ctx; ctx.Err() == nil; {
		partitions, conn, retired := b.take()
		switch {
		case retired:
			return
		case conn == b.long:
			go b.fetch(conn, partitions, longWait)
		case conn == b.slow:
			go b.fetch(conn, partitions, slowWait)
		case conn == b.short:
			b.fetch(conn, partitions, shortWait)
		default:
			select {
			case <-b.wake:
			case <-ctx.Done():
			}
		}
	}
}

// take removes the partitions for one fetch from the waiting list. A broker with no partitions left retires.
func (b *broker) take() (partitions []*partitionReader, conn *connection, retired bool) {
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, isClosed)
	if conn = b.slow; !b.busy[conn] {
		partitions = b.takeWithRoom(true)
	}
	if len(partitions) == 0 {
		partitions, conn = b.takeWithRoom(false), b.long
		if b.busy[conn] || slices.ContainsFunc(partitions, func(pr *partitionReader) bool { return !pr.atEnd() }) {
			conn = b.short
		}
	}
	if len(partitions) > 0 {
		b.busy[conn] = true
		return partitions, conn, false
	}
	if retired = len(b.waiting) == 0 && !b.busy[b.long] && !b.busy[b.slow]; retired {
		delete(b.fetcher.brokers, b.address)
	}
	return nil, nil, retired
}

func (b *broker) takeWithRoom(slow bool) (partitions []*partitionReader) {
	b.waiting = slices.DeleteFunc(b.waiting, func(pr *partitionReader) bool {
		taken := pr.slow == slow && pr.hasRoom()
		if taken {
			partitions = append(partitions, pr)
		}
		return taken
	})
	return partitions
}

// fetch makes one request, and passes each partition on to the waiting list or to a search for its leader.
func (b *broker) fetch(conn *connection, partitions []*partitionReader, wait time.Duration) {
	sent := time.Now()
	request := fetchRequest(partitions, wait)
	got, err := conn.fetch(b.fetcher.ctx, request)
	var parts map[topicPartition]*partitionResponse
	if err == nil {
		defer got.release()
		parts, err = partsOf(got), kerr.ErrorForCode(got.code)
	}
	var unmoved, advanced, lost []*partitionReader
	for _, pr := range partitions {
		before, failure := pr.next, err
		if failure == nil {
			if got.throttle > 0 {
				pr.noteThrottle(time.Duration(got.throttle) * time.Millisecond)
			}
			failure = pr.accept(pr.partIn(parts), sent, got.throttle > 0)
		}
		switch {
		case failure == nil && pr.next == before:
			unmoved = append(unmoved, pr)
		case failure == nil:
			advanced = append(advanced, pr)
		case pr.recordError(failure):
			pr.outOfRange = pr.outOfRange || errors.Is(failure, kerr.OffsetOutOfRange)
			lost = append(lost, pr)
		}
	}
	if len(lost) > 0 {
		go b.fetcher.findLeaders(lost)
	}
	pause := time.Duration(0)
	if len(unmoved) == len(partitions) {
		pause = shortWait // a throttled broker answers at once with nothing
	} else if conn == b.long {
		pause = pollInterval
	}
	if pause -= time.Since(sent); pause > 0 {
		_ = retry.Sleep(b.fetcher.ctx, pause) // run notices the context's end
	}
	b.putBack(unmoved, advanced, conn)
}

// putBack moves the partitions that got records to the back: only the first partition with any is sure of a whole batch.
func (b *broker) putBack(unmoved, advanced []*partitionReader, conn *connection) {
	b.fetcher.mu.Lock()
	defer b.fetcher.mu.Unlock()
	b.waiting = slices.Concat(unmoved, b.waiting, advanced)
	b.busy[conn] = false
	signal(b.wake)
}

func fetchRequest(partitions []*partitionReader, wait time.Duration) kmsg.Request {
	request, newest := kmsg.NewPtrFetchRequest(), int16(fetchByID)
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, fetchBytes
	request.IsolationLevel, request.SessionEpoch = readCommitted, -1 // no session: the set of partitions keeps changing
	share := fetchShare()
	for _, pr := range partitions {
		if pr.topicID == noTopicID {
			newest = fetchByName
		}
		// Keep the partitions' order, even if a topic then appears twice; Kafka's own client does the same.
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != pr.topic || request.Topics[n-1].TopicID != pr.topicID {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: pr.topic, TopicID: pr.topicID})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.CurrentLeaderEpoch = pr.id.Partition, pr.next, pr.from.epoch
		// A batch that is cut short is fetched again, so ask for about a whole number of them.
		batch := cmp.Or(pr.batchSize+pr.batchSize/64, share)
		partition.PartitionMaxBytes = int32(max(share/batch, 1) * batch)
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return kafkaconn.UpTo(newest, request)
}

func partsOf(got *fetchResponse) map[topicPartition]*partitionResponse {
	parts := make(map[topicPartition]*partitionResponse, len(got.parts))
	for i := range got.parts {
		p := &got.parts[i]
		parts[topicPartition{p.topic, p.partition}] = p
	}
	return parts
}

// partIn gives nil if the broker left the partition out, as it does when it throttles.
func (pr *partitionReader) partIn(parts map[topicPartition]*partitionResponse) *partitionResponse {
	if p := parts[topicPartition{string(pr.topicID[:]), pr.id.Partition}]; p != nil {
		return p
	}
	return parts[topicPartition{pr.topic, pr.id.Partition}]
}
