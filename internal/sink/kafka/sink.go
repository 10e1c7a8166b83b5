// Package kafka writes to Kafka: an output's rows, and the job's internal topic.
//
// A task gives an output its rows in a repeatable order, so one number says what the topic already holds. Each write
// is a transaction that stores that position with the rows, as the committed offset of a group that nobody joins.
// Whenever the outcome of a write is in doubt, the sink takes a new producer epoch, which commits or aborts the old
// transaction, and reads the position back:
//
//  1. Instance A commits rows 0 to 99 together with position 100.
//  2. A sends rows 100 to 149 with position 150, asks for the commit, and hears nothing.
//  3. A, or the instance that has its task by now, starts a new producer with the same transactional id. Kafka first
//     ends the open transaction, so the rows and the position are either both committed or both aborted.
//  4. It reads the position and is given rows 100 to 149 again, perhaps in other batches. At 150 it skips them. At
//     100 it sends them, and a reader of committed records never sees the aborted copies.
//  5. If A was only paused and writes again, Kafka refuses its old epoch, and A gets sink.ErrRolledBack.
//
// The position is stored with the run's generation, so a job that was reset counts from 0 again.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// IDHeader names the header that is the same in every copy of a row, and differs between rows.
const IDHeader = "tidemark-id"

// refreshEvery keeps the position alive: a broker forgets offsets a week after their commit, by default.
const refreshEvery = time.Hour

// warned holds the topics that have been reported to lack transactions, so that each task does not say it again.
var warned sync.Map

type topicSink struct {
	cluster  *kafkaconn.Cluster
	cfg      Options
	writer   sink.Writer
	name     string // of the transactional id and of the position's group
	idPrefix string

	session  *session // nil until needed, and after a failure
	position uint64   // how many rows the topic is known to hold, or to have rejected
	storedAt time.Time
	fenced   bool
	tooLarge bool // the last write met a row over the topic's limit, which may have been raised since

	schema  *schema // nil for JSON
	fields  []value.Field
	bytes   []byte
	records []kgo.Record
	headers []kgo.RecordHeader
}

// New makes the sink of one output of one task. It connects at its first use.
func New(cluster *kafkaconn.Cluster, output string, cfg Options, writer sink.Writer) (sink.Sink, error) {
	name := writer.Run + "/" + writer.Task + "/" + output
	return &topicSink{cluster: cluster, cfg: cfg, writer: writer, name: name, idPrefix: fmt.Sprintf("%s/%d/", name, writer.Generation)}, nil
}

// Write implements sink.Sink.
func (s *topicSink) Write(ctx context.Context, results *record.Results, stopAtRejected bool) ([]sink.Rejection, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := s.open(ctx); err != nil {
		return nil, s.failed(err)
	}
	if err := s.findSchema(ctx, stopAtRejected); err != nil {
		return nil, err
	}
	rejections, position := s.encode(results, stopAtRejected)
	if len(s.records) == 0 {
		return rejections, nil
	}
	if err := s.session.write(ctx, s.records, position); err != nil {
		s.bytes, s.records, s.headers = nil, nil, nil // the client may look at them until it has shut down
		return nil, s.failed(err)
	}
	s.position, s.storedAt = position, time.Now()
	return rejections, nil
}

// Verify implements sink.Sink. Every write has waited for the replicas already; this only renews the position.
func (s *topicSink) Verify(ctx context.Context) error {
	if s.fenced {
		return sink.ErrRolledBack
	}
	if time.Since(s.storedAt) < refreshEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := s.open(ctx); err != nil {
		return s.failed(err)
	}
	if s.session.positions != nil && s.position > 0 {
		if err := s.session.positions.renew(ctx, s.position); err != nil {
			return s.failed(err)
		}
	}
	s.storedAt = time.Now()
	return nil
}

// Close implements sink.Sink.
func (s *topicSink) Close() {
	if s.session != nil {
		s.session.client.Close()
		s.session = nil
	}
}

func (s *topicSink) open(ctx context.Context) error {
	if s.fenced {
		return sink.ErrRolledBack
	}
	if s.session != nil && s.tooLarge {
		if limit, _, err := batchLimit(ctx, s.cluster, s.cfg.Topic); err != nil || limit != s.session.limit {
			s.Close()
		}
	}
	if s.session != nil {
		return nil
	}
	var err error
	if s.session, err = openSession(ctx, s.cluster, s.cfg.Topic, s.name, s.writer.Generation); err != nil {
		return err
	}
	if s.session.positions == nil {
		if !s.cfg.AtLeastOnce && !s.cluster.EventHubs() {
			return retry.Permanent(fmt.Errorf("%s has no transactions, so a row could be written twice after a failure; "+
				"to accept that, add `at_least_once: true` beside the output's topic", s.cluster))
		}
		if _, said := warned.LoadOrStore(s.cluster.String()+"/"+s.cfg.Topic, true); !said {
			s.cluster.Log().Warn("this broker has no transactions, so a row may be written again after a failure; "+
				"readers can drop repeats by the "+IDHeader+" header", "topic", s.cfg.Topic)
		}
		return nil
	}
	stored, err := s.session.positions.read(ctx)
	if err != nil {
		return err
	}
	s.position = max(s.position, stored)
	return nil
}

// failed ends the session, so that the next call finds out what became of the write.
func (s *topicSink) failed(err error) error {
	limitKnown := s.session != nil && s.session.limitKnown
	s.Close()
	switch {
	case errors.Is(err, sink.ErrRolledBack), errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		s.fenced = true
		return fmt.Errorf("writing to topic %q: %w", s.cfg.Topic, sink.ErrRolledBack)
	case errors.Is(err, kerr.MessageTooLarge) && !limitKnown:
		err = retry.Permanent(fmt.Errorf("%w (raise its max.message.bytes to %d, or grant DescribeConfigs so that we can see it)", err, defaultBatch))
	case errors.Is(err, kerr.InvalidTimestamp) && s.cfg.RowTime:
		err = retry.Permanent(fmt.Errorf("%w (widen the topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms, "+
			"or message.timestamp.difference.max.ms before Kafka 3.6)", err))
	case errors.Is(err, kerr.InvalidRecord) && len(s.cfg.Key) == 0:
		err = retry.Permanent(fmt.Errorf("%w (a compacted topic needs the output's key setting)", err))
	}
	return writeError(s.cluster, s.cfg.Topic, err)
}

// encode fills s.records with the rows that the topic lacks, and gives the position after them.
func (s *topicSink) encode(results *record.Results, stopAtRejected bool) (rejections []sink.Rejection, position uint64) {
	s.bytes, s.records, s.headers, s.tooLarge = s.bytes[:0], s.records[:0], s.headers[:0], false
	now := time.Now() // or the client would read the clock for each record
	for row := range results.Rows.Len() {
		position = results.First + uint64(row)
		held := position < s.position
		if held && stopAtRejected {
			continue // if it was dropped under another policy, it must not block now
		}
		rec, reason := s.record(results, row, position)
		switch {
		case reason != "":
			rejections = append(rejections, sink.Rejection{Row: row, Reason: reason})
			if stopAtRejected {
				return rejections, position
			}
		case !held:
			if !s.cfg.RowTime {
				rec.Timestamp = now
			}
			s.records = append(s.records, rec)
		}
	}
	return rejections, results.First + uint64(results.Rows.Len())
}
