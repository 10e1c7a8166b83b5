package table

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// Log is a table's topic, as its only input.
type Log interface {
	source.Log
	// Ends gives, for each partition, the offset past every record that had been acknowledged when the call began.
	// Any goroutine may call it.
	Ends(ctx context.Context, input int) ([]int64, error)
}

// replica is a copy of a table that follows its topic from the start.
type replica struct {
	data sync.RWMutex // guards the versions
	writer
	stop context.CancelFunc

	// Only the goroutine that reads the topic uses these.
	partitions []partitionPosition
	// strays keeps the tombstones that found no row in rowKeys, until every partition has been read once.
	strays map[uint64]version

	// The Shared's mutex guards the rest.
	next            []int64 // by partition
	ends            []int64 // the answer to the last question
	asked, answered uint64  // questions about the ends
	wanted          chan struct{}
	err             error
	users           int // see release
}

// partitionPosition is what a replica knows of the records that a partition has lost.
type partitionPosition struct {
	records int64 // read so far
	// Compaction drops a record only for a later one that is already there. So a record from this offset on,
	// the log's end when a gap was last met, has not caused the loss of an earlier version.
	gapEnd int64
}

var messageKeySeed = maphash.MakeSeed()

// follow starts a replica. The caller holds the mutex.
func (s *Shared) follow() *replica {
	ctx, stop := context.WithCancel(context.Background())
	r := &replica{
		writer: writer{Schema: s.source.Schema, versions: newVersions()}, stop: stop,
		users: 1, strays: map[uint64]version{}, wanted: make(chan struct{}, 1),
	}
	if s.source.NewDisk != nil {
		r.spillTo(s.source.NewDisk(), s.source.Alias)
	}
	r.users++ // the reading, beside the Shared's own use
	log := s.source.NewLog()
	fail := func(err error) { s.update(func() { r.err = err }) }
	r.wanted <- struct{}{}
	s.workers.Go(func() { fail(s.askForEnds(ctx, r, log)) })
	s.workers.Go(func() {
		defer log.Close()
		defer s.update(r.release)
		fail(s.read(ctx, r, log))
	})
	return r
}

// askForEnds asks one question at a time, which serves all the tasks that were waiting when it was put.
func (s *Shared) askForEnds(ctx context.Context, r *replica, log Log) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.wanted:
		}
		s.update(func() { r.asked++ })
		ends, err := log.Ends(ctx, 0)
		if err != nil {
			return err
		}
		s.update(func() { r.ends, r.answered = ends, r.asked })
	}
}

// hasRead reports whether the replica has come as far as ends. The caller holds the mutex.
func (r *replica) hasRead(ends []int64) bool {
	for partition, end := range ends {
		if end > 0 && (partition >= len(r.next) || r.next[partition] < end) {
			return false
		}
	}
	return true
}

func (s *Shared) read(ctx context.Context, r *replica, log Log) error {
	var wanted []record.InputPartition
	var firstEnds []int64
	began := time.Now()
	for ctx.Err() == nil {
		s.mutex.Lock()
		ends, changed := r.ends, s.changed
		if firstEnds == nil {
			firstEnds = ends
		}
		loaded := firstEnds != nil && r.hasRead(firstEnds)
		s.mutex.Unlock()
		if ends == nil {
			select {
			case <-ctx.Done():
			case <-changed:
			}
			continue
		}
		if loaded && r.strays != nil {
			r.strays = nil
			if err := r.change(r.recheckDeletions); err != nil {
				return err
			}
			s.source.Log.Info("table read to its end", "input", s.source.Alias, "records", r.seq, "took_ms", time.Since(began).Milliseconds())
		}
		for len(wanted) < len(ends) {
			partition := record.InputPartition{Partition: int32(len(wanted))}
			if err := s.open(ctx, r, log, partition); err != nil {
				return err
			}
			wanted = append(wanted, partition)
		}
		chunk, err := log.Next(ctx, wanted, time.Second)
		if err != nil {
			return err
		}
		if chunk != nil {
			if err := s.take(r, chunk); err != nil {
				return err
			}
			i := slices.Index(wanted, chunk.Partition)
			wanted = append(slices.Delete(wanted, i, i+1), chunk.Partition) // a busy partition must not starve the others
		}
		if err := s.prune(r); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Shared) open(ctx context.Context, r *replica, log Log, partition record.InputPartition) error {
	extent, err := log.Locate(ctx, partition, value.Beginning)
	if err != nil {
		return err
	}
	var position partitionPosition
	if extent.Start > 0 {
		position.gapEnd = extent.End
	}
	r.partitions = append(r.partitions, position)
	log.Open(partition, extent.Start, extent.Identity)
	s.update(func() { r.next = append(r.next, extent.Start) })
	return nil
}

func (s *Shared) take(r *replica, chunk *source.Chunk) error {
	partition, events := chunk.Partition.Partition, &chunk.Events
	position, unread := &r.partitions[partition], events.Values
	if chunk.Gap {
		position.gapEnd = chunk.End
	}
	err := r.change(func() {
		for i := range events.Messages {
			message := &events.Messages[i]
			rows := unread[:int(message.Events)*events.Width]
			unread = unread[len(rows):]
			c := change{stamp: message.Stamp, partition: partition, mayLackEarlier: position.records < message.Offset && message.Offset < position.gapEnd}
			position.records++
			if err := r.applyMessage(message, rows, &c); err != nil {
				s.skip(fmt.Errorf("partition %d, offset %d: %w", partition, message.Offset, err))
			}
		}
	})
	next := chunk.Next
	if chunk.Release != nil {
		events.Spoil()
		chunk.Release()
	}
	if err == nil {
		s.update(func() { r.next[partition] = next })
	}
	return err
}

func (r *replica) applyMessage(message *record.Message, rows []value.Value, c *change) error {
	hash, keyed, problem := maphash.Bytes(messageKeySeed, message.Key), message.Key != nil, message.Err
	if message.Tombstone {
		if !keyed {
			return errors.New("it is a tombstone with no message key")
		}
		r.deleteMessageKey(hash, version{from: c.stamp, partition: c.partition})
	}
	for c.values = range slices.Chunk(rows, len(r.Paths)) {
		if r.changes {
			c.operation, c.time = c.values[len(c.values)-2], c.values[len(c.values)-1]
		}
		key, err := r.apply(c)
		switch {
		case keyed && c.deletes() && errors.Is(err, errNoKey): // as MongoDB's deletes, which have no row
			if from, err := r.timeOf(c); err == nil {
				r.deleteMessageKey(hash, version{from: from, partition: c.partition})
			}
		case err != nil:
			problem = err
		case !keyed:
		case c.deletes():
			r.takeRowKey(hash)
		default:
			r.rowKeys[hash] = key
			if stray, found := r.strays[hash]; found && stray.partition != c.partition {
				r.add(key, stray)
			}
		}
	}
	return problem
}

func (r *replica) deleteMessageKey(hash uint64, deletion version) {
	if key, found := r.takeRowKey(hash); found {
		r.add(key, deletion)
	} else if r.strays != nil {
		r.strays[hash] = deletion
	}
}
