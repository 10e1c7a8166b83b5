package task

import (
	"cmp"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// bounds says where a run stops reading.
type bounds interface {
	// locate gives a partition's extent from an arrival time on, and the time as of which nothing lies beyond it.
	locate(r *readers, partition record.InputPartition, from value.Time) (extent source.Extent, quietAt value.Time, err error)
	// clip says how far to read the chunk that a reader holds, and when the partition was quiet there, or 0.
	clip(reader *partitionReader) (offset int64, quietAt value.Time)
	// end is the offset that the reader is heading for.
	end(reader *partitionReader) int64
	// finishing gives the ops that end a partition, if it has been read far enough.
	finishing(r *readers, reader *partitionReader) []op
	done(r *readers) bool
}

func boundsOf(spec *Spec) bounds {
	switch {
	case !spec.Bounded:
		return unbounded{}
	case spec.Broker:
		return boundedLog{}
	default:
		return bounded{}
	}
}

// unbounded follows the log for ever.
type unbounded struct{}

func (unbounded) locate(r *readers, partition record.InputPartition, from value.Time) (source.Extent, value.Time, error) {
	now := value.TimeOf(time.Now())
	extent, err := r.log.Locate(r.running, partition, from)
	return extent, now, err
}

func (unbounded) clip(reader *partitionReader) (int64, value.Time) {
	return reader.held.Next, reader.held.QuietAt
}

func (unbounded) end(reader *partitionReader) int64         { return max(reader.end, reader.next) }
func (unbounded) finishing(*readers, *partitionReader) []op { return nil }
func (unbounded) done(*readers) bool                        { return false }

// bounded ends when every partition has. A file says so itself, with its last chunk.
type bounded struct{ unbounded }

// locate gives no time if the log goes on past the extent's end, with records that are not yet replicated or committed.
func (bounded) locate(r *readers, partition record.InputPartition, from value.Time) (extent source.Extent, quietAt value.Time, err error) {
	quietAt, trueEnd := value.TimeOf(time.Now()), int64(0)
	if brokers, ok := r.log.(source.Brokers); ok {
		if trueEnd, err = brokers.TrueEnd(r.running, partition); err != nil {
			return extent, 0, err
		}
	}
	if extent, err = r.log.Locate(r.running, partition, from); extent.End < trueEnd {
		quietAt = 0
	}
	return extent, cmp.Or(extent.At, quietAt), err
}

func (bounded) done(r *readers) bool {
	return !slices.ContainsFunc(r.all, func(reader *partitionReader) bool { return !reader.finished })
}

// boundedLog reads each Kafka partition to where it ended when it was opened, or until its watermark passes Spec.To.
type boundedLog struct{ bounded }

func (boundedLog) clip(reader *partitionReader) (int64, value.Time) {
	return min(reader.held.Next, reader.opened.end), 0
}

func (boundedLog) end(reader *partitionReader) int64 { return reader.opened.end }

func (boundedLog) finishing(r *readers, reader *partitionReader) (ops []op) {
	watermark, _ := r.engine.PartitionTimes(reader.partition())
	atEnd := reader.next >= reader.opened.end
	if reader.finished || !atEnd && watermark <= r.spec.To {
		return nil
	}
	if atEnd && reader.opened.at != 0 {
		ops = append(ops, op{kind: quietOp, partition: reader.partition(), at: reader.opened.at})
	}
	return append(ops, op{kind: finishOp, partition: reader.partition()})
}
