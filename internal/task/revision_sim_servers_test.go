package task

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// internalInput is where the fake Kafka keeps the internal topic, however many inputs a revision has.
const internalInput = 9

func (s *revisionSimulation) partitionsOf(r *simRevision) []record.InputPartition {
	partitions := slices.DeleteFunc(slices.Clone(s.kafka.partitions), func(p record.InputPartition) bool { return p.Input >= len(r.plan.Inputs) })
	for receiver := range r.plan.InternalPartitions() {
		partitions = append(partitions, record.InputPartition{Input: len(r.plan.Inputs), Partition: receiver})
	}
	return partitions
}

// deps gives an owner the servers as one revision sees them.
func (s *revisionSimulation) deps(o *owner, r *simRevision) *Dependencies {
	deps, view := o.deps(), revisionView{o, s, r}
	deps.Store, deps.Group, deps.Shuffle = view, view, view
	deps.NewLog = func() source.Log { return &revisionLog{view, map[record.InputPartition]*fakeReader{}} }
	deps.NewSink = func(_ int, writer sink.Writer) (sink.Sink, error) {
		return revisionSink{&fakeSink{owner: o, writer: writer, receipt: writer.Owner}, r}, nil
	}
	deps.Paused = func() bool {
		s.Lock()
		defer s.Unlock()
		_, paused := s.standing()
		return paused && o.seed%3 > 0 // some never hear of it
	}
	deps.Rebuilding = func(context.Context) (bool, error) {
		s.Lock()
		defer s.Unlock()
		return s.rebuilder.alive(), nil
	}
	deps.Under = func(definition []byte) (*Spec, *Dependencies, error) {
		earlier := s.revisionOf(definition)
		spec := *earlier.spec
		spec.Outputs = slices.Clone(spec.Outputs)
		return &spec, s.deps(o, earlier), nil
	}
	return deps
}

type revisionView struct {
	*owner
	all      *revisionSimulation
	revision *simRevision
}

func (v revisionView) Confirm(ctx context.Context, _ ID) error { return v.owner.Confirm(ctx, v.id) }

func (v revisionView) SwapRunMetadata(ctx context.Context, expected checkpoint.Versioned, proposed []byte) (checkpoint.Versioned, error) {
	// Chance alone seldom freezes a takeover just before its last step.
	next, _ := parseMetadata(checkpoint.Versioned{Bytes: proposed})
	if before, _ := parseMetadata(expected); expected.Bytes != nil && next.Suffix != before.Suffix && v.seed%6 == 0 && time.Now().Before(v.calmAt) {
		const frozen = 10 * time.Second
		v.Lock()
		v.frozenUntil = time.Now().Add(frozen)
		v.faults["freeze before the takeover"]++
		v.Unlock()
		time.Sleep(frozen)
	}
	if v.without == theSwap && v.id.Input < 0 && expected.Bytes != nil {
		expected, _ = v.RunMetadata(ctx)
	}
	return v.owner.SwapRunMetadata(ctx, expected, proposed)
}

func (v revisionView) Claim(ctx context.Context, task, token string) (checkpoint.Lease, checkpoint.Stored, error) {
	lease, stored, err := v.owner.Claim(ctx, task, token)
	return lease, v.strip(stored), err
}

// strip takes out of a checkpoint what the missing safeguard rests on.
func (o *owner) strip(stored checkpoint.Stored) checkpoint.Stored {
	if o.without == theMarks || o.without == theCut {
		stored, _ = rewrite(stored, func(each *op) bool {
			return o.without == theMarks && each.kind != floorOp || o.without == theCut && each.kind != cutOp && each.kind != partitionCutOp
		}, func(*partitionReader) {})
	}
	return stored
}

func (v revisionView) Send(ctx context.Context, fragments []kafkasink.Fragment) error {
	for _, fragment := range fragments {
		err := v.call(ctx, false, func(*rand.Rand) error {
			partition := record.InputPartition{Input: internalInput, Partition: fragment.Partition}
			message := record.Message{Offset: int64(len(v.kafka.records[partition])), Payload: fragment.Bytes}
			v.kafka.records[partition] = append(v.kafka.records[partition], fakeRecord{Message: message})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type simArchive struct{ *owner }

func (a simArchive) PeekWatermarks(ctx context.Context, task string) (stored checkpoint.Stored, err error) {
	err = a.call(ctx, false, func(*rand.Rand) error {
		if held := a.redis.data.tasks[task]; held != nil {
			stored = checkpoint.Stored{State: slices.Clone(held.state), Format: held.format, Head: uint64(len(held.journal))}
		}
		return nil
	})
	return a.strip(stored), err
}

// Tasks takes every checkpoint for a new one, so a takeover also meets tasks that have not stood down.
func (a simArchive) Tasks(ctx context.Context) (infos []checkpoint.TaskInfo, err error) {
	err = a.call(ctx, false, func(*rand.Rand) error {
		infos = nil
		for task, held := range a.redis.data.tasks {
			if held.state != nil {
				infos = append(infos, checkpoint.TaskInfo{Task: task, CheckpointAt: value.TimeOf(time.Now()), JournalLength: int64(len(held.journal)) - int64(held.saved)})
			}
		}
		return nil
	})
	return infos, err
}

func (a simArchive) ForgetPlacement(ctx context.Context) error {
	return a.call(ctx, false, func(*rand.Rand) error {
		a.redis.write(func(d *redisData) { clear(d.progress) })
		return nil
	})
}

type revisionLog struct {
	revisionView
	readers map[record.InputPartition]*fakeReader
}

func (l *revisionLog) stored(partition record.InputPartition) record.InputPartition {
	if partition.Input == len(l.revision.plan.Inputs) {
		partition.Input = internalInput
	}
	return partition
}

func (l *revisionLog) Partitions(context.Context) ([]record.InputPartition, error) {
	return l.all.partitionsOf(l.revision), nil
}

func (l *revisionLog) Locate(ctx context.Context, partition record.InputPartition, from value.Time) (source.Extent, error) {
	return (&fakeLog{owner: l.owner}).Locate(ctx, l.stored(partition), from)
}

func (l *revisionLog) Open(partition record.InputPartition, offset int64, _ string) {
	l.readers[l.stored(partition)] = &fakeReader{next: offset}
}

func (l *revisionLog) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (chunk *source.Chunk, err error) {
	err = l.call(ctx, true, func(rng *rand.Rand) (err error) {
		for i := 0; chunk == nil && err == nil && i < len(wanted); i++ {
			if chunk, err = (&fakeLog{l.owner, l.readers}).fetch(ctx, l.stored(wanted[i]), 1+rng.IntN(8)); chunk != nil {
				chunk.Partition = wanted[i]
			}
		}
		return err
	})
	switch inputs := l.revision.plan.Inputs; {
	case err != nil:
		return nil, err
	case chunk == nil:
		return nil, retry.Sleep(ctx, min(wait, 700*time.Millisecond))
	case chunk.Partition.Input == len(inputs) || len(chunk.Events.Messages) == 0:
		return chunk, nil
	default:
		newDecoder, _ := formats.New(format.Options{Name: "json"}, inputs[chunk.Partition.Input].Paths)
		chunk.Events.Width = inputs[chunk.Partition.Input].Width
		return chunk, newDecoder().Decode(ctx, &chunk.Events)
	}
}

func (l *revisionLog) Close() {}

// revisionSink writes documents, and if the output appends also a stream. It marks each row with its revision.
type revisionSink struct {
	*fakeSink
	revision *simRevision
}

func (s revisionSink) Write(ctx context.Context, results *record.Results, _ bool) ([]sink.Rejection, error) {
	for i, order := range results.Rows.Orders {
		row, position := results.Rows.Row(i), results.First+uint64(i)
		id := documentKey{id: oracle.Format(row[:3])}
		doc := document{fmt.Sprint(s.revision.spec.Revision, oracle.Format(row)), results.Versions[i], s.writer.Generation, order}
		if doc.version.Deleted {
			doc.row = tombstone + doc.row
		}
		err := s.script(ctx, func(d *redisData) {
			if old, found := d.documents[id]; !found || doc.stamp().Replaces(old.stamp()) {
				d.documents[id] = doc
			}
			if s.revision.spec.Outputs[0].Appends && d.advance(&s.writer, "rows", position) {
				d.appended[0] = append(d.appended[0], doc.row)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
