package task

import (
	"slices"

	"tidemark/internal/checkpoint"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Start is where a task that is restored begins to read one of its partitions.
type Start struct {
	record.InputPartition
	Offset   int64
	Identity string // of the topic
}

// Starts reads them from what a task has stored.
func Starts(stored checkpoint.Stored) (starts []Start, err error) {
	_, err = rewrite(stored, func(o *op) bool {
		if o.kind == openOp {
			starts = append(starts, Start{o.partition, o.offset, o.name})
		}
		return true
	}, func(reader *partitionReader) { starts[len(starts)-1].Offset = reader.next })
	return starts, err
}

// MoveReceiver gives what a receiver would have stored, had its records been in another topic and at offsets that much higher.
func MoveReceiver(stored checkpoint.Stored, identity string, by int64) (checkpoint.Stored, error) {
	return rewrite(stored, func(o *op) bool {
		switch o.kind {
		case openOp:
			o.offset, o.end, o.name = o.offset+by, o.end+by, identity
		case readOp:
			o.offset += by
		}
		return o.kind != epochOp
	}, func(reader *partitionReader) { reader.next += by })
}

// Fork gives what a task stored to a job of another name. Replayed under the definition that wrote it, the journal
// would write to the first job's outputs.
func Fork(stored checkpoint.Stored, spec *Spec) (checkpoint.Stored, error) {
	return rewrite(stored, func(o *op) bool {
		if o.kind == defineOp {
			o.name = string(spec.Definition)
		}
		return true
	}, func(*partitionReader) {})
}

// ForkMetadata gives a run's metadata as the spec would store it. It fails with ErrOtherQuery if the spec cannot go on from it.
func ForkMetadata(stored []byte, spec *Spec) ([]byte, error) {
	p, err := spec.NewPlan()
	if err != nil {
		return nil, err
	}
	c, err := openRunMetadata(checkpoint.Versioned{Format: checkpoint.Format, Bytes: stored}, spec, p)
	c.Revision = newRunMetadata(spec, p).Revision
	return c.encode(), err
}

// TopicsIn reads the topics' numbers from a run's metadata, which may be nil.
func TopicsIn(metadata []byte) (record.TopicNumbers, error) {
	m, err := parseMetadata(checkpoint.Versioned{Format: checkpoint.Format, Bytes: metadata})
	return m.Topics, err
}

// rewrite gives a copy in which keep has changed or dropped each op. Move gets each reader of the checkpoint, after its openOp.
func rewrite(stored checkpoint.Stored, keep func(*op) bool, move func(*partitionReader)) (checkpoint.Stored, error) {
	kept := func(ops []op) (kept []op) {
		for _, o := range ops {
			if keep(&o) {
				kept = append(kept, o)
			}
		}
		return kept
	}
	if stored.State = slices.Clone(stored.State); len(stored.State) > 0 {
		d := value.Decoder{Bytes: stored.State[0].Bytes}
		readers, ops := loadReaders(&d)
		if d.Err() != nil {
			return stored, damaged(d.Err())
		}
		for _, reader := range readers {
			keep(&reader.opened)
			move(reader)
		}
		stored.State[0].Bytes = append(encodeReaders(readers, kept(ops)), d.Bytes...)
	}
	stored.Journal = slices.Clone(stored.Journal)
	for i, entry := range stored.Journal {
		d, e := value.Decoder{Bytes: entry}, value.Encoder{}
		if saveOps(kept(loadOps(&d)), &e); d.Err() != nil {
			return stored, damaged(d.Err())
		}
		stored.Journal[i] = append(e.Bytes, d.Bytes...)
	}
	return stored, nil
}
