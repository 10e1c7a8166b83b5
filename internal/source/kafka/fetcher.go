package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

// askTimeout bounds a question to a broker, which is then asked anew.
const askTimeout = 10 * time.Second

// fetchers lists the running fetchers. Tasks share them, so that an idle process has one request waiting at each
// broker however many tasks it runs. A request can name a partition only once, so reading one twice takes two fetchers.
var fetchers struct {
	sync.Mutex
	all []*fetcher
}

type topicPartition struct {
	topic     string
	partition int32
}

// fetcher keeps partitions of one cluster supplied. At any moment a partition belongs to one goroutine or list:
// a search for its leader, its broker's waiting list, or a fetch.
type fetcher struct {
	cluster  *kafkaconn.Cluster
	ctx      context.Context // ends with the last partition
	cancel   context.CancelFunc
	reading  map[topicPartition]bool // guarded by fetchers
	proveNow chan struct{}           // starts a round of proof early

	mu      sync.Mutex
	brokers map[string]*broker // by address
}

func startFetching(pr *partitionReader) {
	cluster, key := pr.log.inputs[pr.id.Input].Cluster, topicPartition{pr.topic, pr.id.Partition}
	fetchers.Lock()
	defer fetchers.Unlock()
	i := slices.IndexFunc(fetchers.all, func(f *fetcher) bool { return f.cluster == cluster && !f.reading[key] })
	if i < 0 {
		f := &fetcher{cluster: cluster, reading: map[topicPartition]bool{}, brokers: map[string]*broker{}, proveNow: make(chan struct{}, 1)}
		f.ctx, f.cancel = context.WithCancel(context.Background())
		go f.proveRounds()
		i, fetchers.all = len(fetchers.all), append(fetchers.all, f)
	}
	pr.fetcher = fetchers.all[i]
	pr.fetcher.reading[key] = true
	go pr.fetcher.findLeaders([]*partitionReader{pr})
}

func stopFetching(pr *partitionReader) {
	f := pr.fetcher
	fetchers.Lock()
	defer fetchers.Unlock()
	delete(f.reading, topicPartition{pr.topic, pr.id.Partition})
	if len(f.reading) == 0 {
		f.cancel()
		fetchers.all = slices.DeleteFunc(fetchers.all, func(other *fetcher) bool { return other == f })
	}
}

// findLeaders retries until each partition is waiting at its leader, closed or failed for good.
func (f *fetcher) findLeaders(partitions []*partitionReader) {
	for {
		if partitions = slices.DeleteFunc(partitions, isClosed); len(partitions) == 0 {
			return
		}
		failures, topics := partitions[0].failures, make([]string, len(partitions))
		for i, pr := range partitions {
			failures, topics[i] = min(failures, pr.failures), pr.topic
		}
		if failures > 0 && retry.Sleep(f.ctx, retry.Backoff(failures-1)) != nil {
			return
		}
		partitions = f.placeAll(partitions, topics)
	}
}

func isClosed(pr *partitionReader) bool { return pr.closed.Load() }

// placeAll gives back the partitions that need another try.
func (f *fetcher) placeAll(partitions []*partitionReader, topics []string) (again []*partitionReader) {
	ctx, cancel := context.WithTimeout(f.ctx, askTimeout)
	defer cancel()
	metadata, err := f.cluster.Metadata(ctx, topics...)
	errs := slices.Repeat([]error{err}, len(partitions))
	if err == nil {
		var placing sync.WaitGroup
		for i, pr := range partitions {
			placing.Go(func() { errs[i] = f.place(ctx, pr, metadata) })
		}
		placing.Wait()
	}
	for i, pr := range partitions {
		if errs[i] != nil && pr.recordError(errs[i]) {
			again = append(again, pr)
		}
	}
	return again
}

func (f *fetcher) place(ctx context.Context, pr *partitionReader, metadata *kmsg.MetadataResponse) error {
	if change := pr.newLeader.Swap(nil); change != nil {
		metadata = change.metadata // the other may have come from the stale leader
	}
	leader, err := pr.verify(ctx, metadata)
	if err != nil {
		return err
	}
	address := leader.address()
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.brokers[address]
	if b == nil {
		if b, err = newBroker(f, address); err != nil {
			return err
		}
		f.brokers[address] = b
		go b.run()
	}
	pr.leader.Store(b)
	b.waiting = append(b.waiting, pr)
	signal(b.wake)
	return nil
}
