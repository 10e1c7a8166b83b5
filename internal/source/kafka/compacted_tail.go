package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// compactedTail is a range of offsets at the end of a log that compaction may have emptied: the leader gives
// no batch for it, although no quota or size limit holds one back.
type compactedTail struct {
	end     int64
	since   time.Time
	lasting bool
}

var errNoRecords = errors.New("the leader gives no records, though its log goes on")

// skipCompactedTail moves past the end of a compacted log whose last batches are gone; before Kafka 4 no empty batch marks the
// place (KAFKA-17076). On other topics such silence is throttling or slow storage, and we wait.
func (pr *partitionReader) skipCompactedTail(ctx context.Context, at leader) error {
	seen := pr.tail
	if pr.tail = (compactedTail{}); !seen.lasting {
		return nil
	}
	policy, err := pr.fetcher.cluster.TopicSetting(ctx, pr.topic, "cleanup.policy")
	empty := false
	if strings.Contains(policy, "compact") {
		empty, err = pr.provesEmpty(ctx, at, seen.end)
	}
	if empty {
		pr.log.logger.Info("passing offsets that compaction has left with no record",
			"topic", pr.topic, "partition", pr.id.Partition, "from", pr.next, "to", seen.end)
		pr.next, pr.readEpoch = seen.end, -1 // the tail may span epochs
		pr.deliver(delivery{next: pr.next, end: pr.end})
	} else if err == nil {
		pr.log.warnings.Failure("waiting for Kafka", fmt.Errorf("%s, at offset %d of %d: %w", pr, pr.next, pr.end, errNoRecords))
	}
	return err
}

// provesEmpty reports whether the offsets from the partition's position up to end hold no record.
//
// Say that we are at 100 and the log ends at 105. An empty answer for 100 is what a compacted tail gives, but also what a broker
// in trouble gives. Three more answers tell them apart:
//
//  1. Asked for 99, 98, 96 and so on back, the broker gives the last batch that is left. So it is serving this log.
//  2. Its time index, which fetches do not use, finds no record in 100 to 104 that is stamped later than that batch.
//     If no batch is left, the index must find no record at all.
//  3. Asked for 100 once more, it again gives nothing.
func (pr *partitionReader) provesEmpty(ctx context.Context, at leader, end int64) (bool, error) {
	start, err := at.offset(ctx, logStart, readUncommitted)
	if err != nil {
		return false, err
	}
	conn, err := newConnection(at.cluster, at.address())
	if err != nil {
		return false, err
	}
	defer conn.close()
	var before validation
	for offset, back := pr.next, int64(1); offset > start && before.largest == 0; back *= 2 {
		offset = max(pr.next-back, start)
		if before, err = pr.probe(ctx, conn, at, offset); err != nil || before.next > pr.next {
			return false, err
		}
	}
	timestamp := int64(0)
	if before.whole > 0 {
		timestamp = before.maxTimestamp + 1
	}
	for {
		found, err := at.lookUp(ctx, timestamp, readUncommitted)
		if err != nil {
			return false, err
		}
		if found.Offset < 0 || found.Offset >= end {
			break
		}
		if found.Offset >= pr.next || before.whole == 0 {
			return false, nil
		}
		timestamp = max(timestamp, found.Timestamp) + 1 // producers' timestamps need not rise with the offset
	}
	after, err := pr.probe(ctx, conn, at, pr.next)
	return err == nil && after.largest == 0, err
}

// probe fetches from an offset without moving the partition.
func (pr *partitionReader) probe(ctx context.Context, conn *connection, at leader, offset int64) (validation, error) {
	placeholder := &partitionReader{id: pr.id, topic: pr.topic, cursor: cursor{next: offset, from: at, topicID: pr.topicID}}
	got, err := conn.fetch(ctx, fetchRequest([]*partitionReader{placeholder}, shortWait))
	if err != nil {
		return validation{}, err
	}
	defer got.release()
	p := placeholder.partIn(partsOf(got))
	if p == nil || got.throttle > 0 {
		return validation{}, errNoRecords
	}
	if err := kerr.ErrorForCode(p.code); err != nil {
		return validation{}, err
	}
	found := validateBatches(p.batches, offset, nil)
	return found, found.err
}
