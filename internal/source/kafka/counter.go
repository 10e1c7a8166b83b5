package kafka

import (
	"context"
	"strings"
	"sync"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

// A task counts its partitions before each journal entry, and the count must be taken after it has read the records
// that the entry covers. It need not be the task's own, though: any request that began after it asked will do. So the
// tasks of a process share their requests, and the more tasks there are, the longer each request waits for company.
const (
	countGapPerLog = time.Millisecond
	maxCountGap    = 100 * time.Millisecond
	// countBurst is how many requests may follow each other with no gap, as when all tasks close a window at once.
	countBurst = 8
)

// counters holds those that some Log is using.
var counters = struct {
	sync.Mutex
	all map[counterKey]*counter
}{all: map[counterKey]*counter{}}

type counterKey struct {
	cluster *kafkaconn.Cluster
	topics  string
	all     bool
}

// counter counts the partitions of some topics for all the Logs that read them.
type counter struct {
	key   counterKey
	named []string
	logs  int // guarded by counters

	turn   chan struct{} // a lock that a context can give up on; it guards the rest
	began  time.Time     // of the request that gave counts
	counts map[string]int32
	next   time.Time // the earliest moment for another request
}

func (l *Log) counterOf(cluster *kafkaconn.Cluster, named []string, all bool) *counter {
	counters.Lock()
	defer counters.Unlock()
	if l.counters[cluster] == nil {
		key := counterKey{cluster, strings.Join(named, ","), all}
		if counters.all[key] == nil {
			counters.all[key] = &counter{key: key, named: named, turn: make(chan struct{}, 1)}
		}
		l.counters[cluster] = counters.all[key]
		l.counters[cluster].logs++
	}
	return l.counters[cluster]
}

func (l *Log) leaveCounters() {
	counters.Lock()
	defer counters.Unlock()
	for _, c := range l.counters {
		if c.logs--; c.logs == 0 {
			delete(counters.all, c.key)
		}
	}
	clear(l.counters)
}

func (c *counter) gap() time.Duration {
	counters.Lock()
	defer counters.Unlock()
	return min(time.Duration(c.logs-1)*countGapPerLog, maxCountGap)
}

// countSince gives the answer to a request that began after that moment. The caller must not change it.
func (c *counter) countSince(ctx context.Context, asked time.Time) (map[string]int32, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.began.After(asked) {
		return c.counts, nil
	}
	if wait := time.Until(c.next); wait > 0 {
		if err := retry.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
	began, gap := time.Now(), c.gap()
	if rested := began.Add(-countBurst * gap); c.next.Before(rested) {
		c.next = rested
	}
	c.next = c.next.Add(gap)
	counts, err := countTopics(ctx, c.key.cluster, c.named, c.key.all)
	if err == nil {
		c.began, c.counts = began, counts
	}
	return counts, err
}
