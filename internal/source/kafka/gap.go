package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// gap is a stretch at the end of a log for which the leader, though free to, gives no batch.
type gap struct {
	end     int64
	since   time.Time
	lasting bool
}

var errGap = errors.New("the leader gives no records, though its log goes on")

// passGap moves past the end of a compacted log whose last batches are gone; before Kafka 4 no empty batch marks the
// place (KAFKA-17076). On other topics such silence is throttling or slow storage, and we wait.
func (ln *partitionReader) passGap(ctx context.Context, at leader) error {
	seen := ln.gap
	if ln.gap = (gap{}); !seen.lasting {
		return nil
	}
	policy, err := ln.fetcher.cluster.TopicSetting(ctx, ln.topic, "cleanup.policy")
	empty := false
	if strings.Contains(policy, "compact") {
		empty, err = ln.provesEmpty(ctx, at, seen.end)
	}
	if empty {
		ln.log.logger.Info("passing offsets that compaction has left with no record",
			"topic", ln.topic, "partition", ln.id.Partition, "from", ln.next, "to", seen.end)
		ln.next, ln.readEpoch = seen.end, -1 // the gap may span epochs
		ln.deliver(segment{next: ln.next, end: ln.end})
	} else if err == nil {
		ln.log.warnings.warn("waiting for Kafka", fmt.Errorf("%s, at offset %d of %d: %w", ln, ln.next, ln.end, errGap))
	}
	return err
}

// provesEmpty reports whether the offsets from the partition's position up to end hold no record.
//
// Say that we are at 100 and the log ends at 105. An empty answer for 100 is what a gap gives, but also what a broker
// in trouble gives. Three more answers tell them apart:
//
//  1. Asked for 99, 98, 96 and so on back, the broker gives the last batch that is left. So it is serving this log.
//  2. Its time index, which fetches do not use, finds no record in 100 to 104 that is stamped later than that batch.
//     If no batch is left, the index must find no record at all.
//  3. Asked for 100 once more, it again gives nothing.
func (ln *partitionReader) provesEmpty(ctx context.Context, at leader, end int64) (bool, error) {
	start, err := at.offset(ctx, logStart, readUncommitted)
	if err != nil {
		return false, err
	}
	over, err := newWire(at.cluster, at.address())
	if err != nil {
		return false, err
	}
	defer over.close()
	var before survey
	for offset, back := ln.next, int64(1); offset > start && before.largest == 0; back *= 2 {
		offset = max(ln.next-back, start)
		if before, err = ln.probe(ctx, over, at, offset); err != nil || before.next > ln.next {
			return false, err
		}
	}
	stamp := int64(0)
	if before.whole > 0 {
		stamp = before.highestStamp + 1
	}
	for {
		found, err := at.lookUp(ctx, stamp, readUncommitted)
		if err != nil {
			return false, err
		}
		if found.Offset < 0 || found.Offset >= end {
			break
		}
		if found.Offset >= ln.next || before.whole == 0 {
			return false, nil
		}
		stamp = max(stamp, found.Timestamp) + 1 // producers' stamps need not rise with the offset
	}
	after, err := ln.probe(ctx, over, at, ln.next)
	return err == nil && after.largest == 0, err
}

// probe fetches from an offset without moving the partition.
func (ln *partitionReader) probe(ctx context.Context, over *wire, at leader, offset int64) (survey, error) {
	standIn := &partitionReader{id: ln.id, topic: ln.topic, cursor: cursor{next: offset, from: at, topicID: ln.topicID}}
	got, err := over.fetch(ctx, fetchRequest([]*partitionReader{standIn}, shortWait))
	if err != nil {
		return survey{}, err
	}
	defer got.release()
	p := standIn.partIn(partsOf(got))
	if p == nil || got.throttle > 0 {
		return survey{}, errGap
	}
	if err := kerr.ErrorForCode(p.code); err != nil {
		return survey{}, err
	}
	found := surveyBatches(p.batches, offset, nil)
	return found, found.err
}
