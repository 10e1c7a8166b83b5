// Package shuffle moves rows between tasks by key, like Flink's keyBy, but through a Kafka topic.
//
// A sender reads one input partition, and its [Writer] routes each row to a receiver by the hash of its key. From time
// to time it sends a receiver a shuffle batch: all that the input's offsets since that receiver's last batch gave for
// it, and the watermark after them. A batch too large for one Kafka record is cut into fragments. The receiver's
// [Reader] puts them together, and its watermark is the lowest of its senders'.
//
// A receiver gets an empty batch only if the watermark matters to it, or before the sender's checkpoint. So all
// receivers have been sent up to the checkpoint's offset, and a restored sender need not know more than that offset.
//
// # Why each row counts once
//
// There are no checkpoint barriers and no transactions. Senders and receivers checkpoint on their own, so a restored
// sender sends some rows again, perhaps cut into other batches. The input's offsets serve as sequence numbers. A
// receiver stores the next offset that it expects from each sender in the same checkpoint as its operators' state:
//
//	   sender                                 receiver
//	1  sends [0,100), checkpoints at 100      takes it, expects 100
//	2  sends [100,180)                        takes it, expects 180
//	3  crashes; is restored at 100
//	4  sends [100,150)                        a repeat: skips it
//	5  sends [150,220)                        takes the rows from 180 on, expects 220
//	6  sends [220,300); the topic loses it
//	7  sends [300,340)                        a gap: stops with an error
//
// Line 5 works because each row carries its offset. At line 7, going on would give wrong totals in silence. A counter
// of batches would not do: the batch at line 4 is the sender's second, like that at line 2, but holds other rows.
//
// # Partial aggregates
//
// For a tumbling or hopping window, a sender folds rows first and sends one partial aggregate for each key and slice.
// Those carry no offsets. Had line 5 held "key a: count 7" for [150,220), the receiver could not tell how many of the
// 7 it had counted at line 2. So it takes a batch with partial aggregates only if that starts exactly where it expects,
// and a restored sender sends plain rows until it is past every offset that an earlier owner may have sent (see
// [Writer.Resume]). By then the two agree on where the next batch starts.
package shuffle

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Link connects the tasks of a Repartitioned plan.
type Link struct {
	Generation value.Time // fragments of other generations are ignored
	// Owner tells this sender's fragments from those of a stale owner of its task.
	Owner uint64
	// RoutesBySpelling sends '7' where the first release did, which may be another receiver than that of 7.
	RoutesBySpelling bool
	// Shuffles numbers the plan's shuffles, alike in all tasks. If it is nil, they go by the plan's order.
	Shuffles []*plan.Shuffle
	// Send takes a fragment for a partition of the internal topic, and owns its bytes. A receiver may call it in the middle of an Advance.
	Send func(partition int, fragment []byte)
}

// numbered lists the plan's shuffles, each at the number that entries know it by.
func (l *Link) numbered(p *plan.Plan) (shuffles []*plan.Shuffle) {
	if l.Shuffles != nil {
		return l.Shuffles
	}
	for _, op := range p.Operators {
		if shuffle, ok := op.(*plan.Shuffle); ok {
			shuffles = append(shuffles, shuffle)
		}
	}
	return shuffles
}

// Progress is how far a sender has come in time.
type Progress struct {
	Partition record.InputPartition // the one that it reads
	Watermark value.Time
	// CompleteFrom is the time before which results may lack events, because the partition's first records were gone.
	CompleteFrom value.Time
}
