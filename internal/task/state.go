package task

import (
	"errors"
	"slices"

	"tidemark/internal/migrate"
	"tidemark/internal/stream"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// encodeState gives a task's state: a segment with its readers and the ops that still hold, and then the engine's.
func encodeState(engine *stream.Engine, r *readers, references *referenceData) []state.Segment {
	own := encodeReaders(r.all, slices.Concat(r.expected, references.ops(), r.epochOps(), r.markOps(), r.cuts))
	return append([]state.Segment{{LastGroup: state.KeyGroups - 1, Bytes: own}}, engine.Save()...)
}

func encodeReaders(readers []*partitionReader, ops []op) []byte {
	var e value.Encoder
	e.Len(len(readers))
	for _, reader := range readers {
		reader.opened.save(&e)
		e.Int(reader.next)
		e.Bool(reader.finished)
	}
	saveOps(ops, &e)
	return e.Bytes
}

func loadReaders(d *value.Decoder) (readers []*partitionReader, ops []op) {
	for range d.Len() {
		readers = append(readers, &partitionReader{opened: loadOp(d), next: d.Int(), finished: d.Bool()})
	}
	return readers, loadOps(d)
}

// loadState reads what encodeState gave.
func (t *attempt) loadState(segments []state.Segment, format int) error {
	if t.status.CheckpointBytes = state.Size(segments); len(segments) == 0 {
		return nil
	}
	d := value.Decoder{Bytes: segments[0].Bytes}
	all, ops := loadReaders(&d)
	saved := readers{all: all}
	if d.Err() != nil {
		return damaged(d.Err())
	}
	if err := t.loadEngine(d.Bytes, segments[1:], format); err != nil {
		return err
	}
	// A reader needs its epoch before it is opened.
	for _, o := range ops {
		if o.kind == epochOp {
			saved.of(o.partition).lastEpoch = positionOf(o)
		}
	}
	for _, reader := range saved.all {
		reader.end = reader.next
		t.readers.add(reader)
	}
	err := t.applyAll(ops)
	t.applyCuts()
	return err
}

// loadEngine reads segments or, in format 1, the rest of the one run of bytes.
func (s *scope) loadEngine(rest []byte, segments []state.Segment, format int) (err error) {
	defer catchInterruption(&err)
	if format == 1 {
		if err := s.metadata.checkFormat1(s.plan); err != nil {
			return err
		}
		s.unsaved = true // so that even an idle task soon leaves that format
		return damaged(s.engine.LoadInline(rest, migrate.Order(s.plan)))
	}
	err = s.engine.Load(s.retrying(segments))
	if errors.Is(err, stream.ErrNoState) {
		return otherQuery(s.spec, nil, []string{err.Error()})
	}
	return damaged(err)
}
