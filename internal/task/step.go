package task

import (
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

type stepKind uint8

// The kinds of step. Their numbers are stored in the journal.
const (
	openStep      stepKind = iota // start reading partition at offset
	expectStep                    // a receiver starts to wait for the sender of partition
	readStep                      // read partition up to offset, with the clock at `at`
	quietStep                     // partition was confirmed quiet at `at`
	finishStep                    // partition has no more for a bounded run
	draftStep                     // give provisional rows
	referenceStep                 // the reference data called name becomes versions
	defineStep                    // name is the definition of the job under which the next steps were taken
	epochStep                     // the record of partition before offset has the source.Epoch in end
)

// step is one thing done to the engine, with every clock reading that it needs.
type step struct {
	kind      stepKind
	partition record.InputPartition
	offset    int64
	at        value.Time // for openStep, when the partition's end was read, or 0 if more lay behind that end
	end       int64      // openStep: where the log ended
	trimmed   bool       // openStep
	name      string     // openStep: the topic's identity
	versions  []Version
}

func (s *step) save(e *value.Encoder) {
	e.Uint(uint64(s.kind))
	e.Uint(uint64(s.partition.Code()))
	e.Int(s.offset)
	e.Time(s.at)
	e.Int(s.end)
	e.Bool(s.trimmed)
	e.Text(s.name)
	e.Len(len(s.versions))
	for _, version := range s.versions {
		e.Time(version.From)
		e.Text(version.Digest)
	}
}

func loadStep(d *value.Decoder) step {
	s := step{
		kind: stepKind(d.Uint()), partition: record.InputPartitionOf(uint32(d.Uint())), offset: d.Int(), at: d.Time(),
		end: d.Int(), trimmed: d.Bool(), name: d.Text(),
	}
	for range d.Len() {
		s.versions = append(s.versions, Version{From: d.Time(), Digest: d.Text()})
	}
	return s
}

func saveSteps(steps []step, e *value.Encoder) {
	e.Len(len(steps))
	for i := range steps {
		steps[i].save(e)
	}
}

func loadSteps(d *value.Decoder) (steps []step) {
	for range d.Len() {
		steps = append(steps, loadStep(d))
	}
	return steps
}

// decide notes a new step for the journal, and takes it.
func (t *attempt) decide(s step) error {
	if t.lease != nil {
		t.unjournaled = append(t.unjournaled, s)
	}
	return t.take(s)
}

// take does a step, whether it is new or comes from the journal.
func (t *attempt) take(s step) (err error) {
	defer catchInterruption(&err)
	t.stepping = true
	defer func() { t.stepping = false }()
	for i := range t.rejected {
		t.rejected[i].beginStep(t.engine.Position(i))
	}
	switch s.kind {
	case openStep:
		t.addCursor(&cursor{opened: s, next: s.offset, end: s.end})
		return nil
	case expectStep:
		t.expected = append(t.expected, s)
		t.engine.Open(s.partition, false)
		return nil
	case defineStep:
		return t.checkDefinition(s)
	case referenceStep:
		return t.setReference(s)
	case epochStep:
		t.takeEpoch(s)
		return nil
	case readStep:
		err = t.readTo(t.cursors.of(s.partition), s.offset, s.at)
	case quietStep:
		t.engine.Quiet(s.partition, s.at)
	case finishStep:
		t.cursors.of(s.partition).finish()
		t.engine.Finish(s.partition)
	case draftStep:
		t.engine.EmitProvisional()
	}
	if err != nil {
		return err
	}
	t.engine.Advance()
	if t.rejectedCount() >= sink.MaxDeadLetters {
		if err := t.flush(); err != nil {
			return err
		}
	}
	return t.checkMemory()
}
