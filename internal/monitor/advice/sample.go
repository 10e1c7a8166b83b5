package advice

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// Sample is what the latest records of a job's inputs showed.
type Sample struct {
	Inputs     []stream.InputStats
	Partitions int
	// ProducerStamped says that some arrival times are the producer's word, and not the broker's.
	ProducerStamped bool
	// Unusable is the first record that could not be given a time, if any.
	Unusable *record.DeadLetter
}

type sampler struct {
	Sample
	log    source.Log
	engine *stream.Engine
	ends   map[record.InputPartition]int64 // of the partitions still being read
}

// Take reads up to that many of the last records of each partition, for the inputs that have TIMESTAMP BY.
func Take(ctx context.Context, p *plan.Plan, log source.Log, records int64) (Sample, error) {
	if !slices.ContainsFunc(p.Inputs, func(input *plan.Input) bool { return input.TimestampBy != nil }) {
		return Sample{}, errors.New("the query has no TIMESTAMP BY: events take their arrival time, so event_ordering does not apply")
	}
	s := sampler{log: log, engine: newEngine(p), ends: map[record.InputPartition]int64{}}
	partitions, err := log.Partitions(ctx)
	for i := 0; err == nil && i < len(partitions); i++ {
		if p.Inputs[partitions[i].Input].TimestampBy != nil {
			err = s.open(ctx, partitions[i], records)
		}
	}
	for err == nil && len(s.ends) > 0 {
		var chunk *source.Chunk
		if chunk, err = log.Next(ctx, slices.Collect(maps.Keys(s.ends)), time.Second); chunk != nil {
			s.feed(chunk)
		}
	}
	s.Inputs = s.engine.Stats().Inputs
	return s.Sample, err
}

// newEngine runs the plan's inputs alone, under rules that catch no event, so that each is measured as it came.
func newEngine(p *plan.Plan) *stream.Engine {
	inputsOnly := &plan.Plan{Inputs: p.Inputs}
	for _, input := range p.Inputs {
		inputsOnly.Operators = append(inputsOnly.Operators, input)
	}
	return stream.New(stream.Config{Plan: inputsOnly, Broker: true, Rules: stream.Rules{OutOfOrder: value.MaxTime, LateArrival: value.Never}})
}

func (s *sampler) open(ctx context.Context, partition record.InputPartition, records int64) error {
	extent, err := s.log.Locate(ctx, partition, value.Beginning)
	if s.Partitions++; err == nil && extent.Start < extent.End {
		s.ends[partition] = extent.End
		s.engine.Open(partition, false)
		s.log.Open(partition, max(extent.Start, extent.End-records), extent.Identity)
	}
	return err
}

func (s *sampler) feed(chunk *source.Chunk) {
	events, _ := chunk.Events.Split(s.ends[chunk.Partition])
	for i := range events.Messages {
		s.ProducerStamped = s.ProducerStamped || !events.Messages[i].BrokerStamped
	}
	s.engine.Feed(chunk.Partition, events, value.TimeOf(time.Now()))
	s.engine.Advance()
	if _, unusable := s.engine.TakeDeadLetters(); s.Unusable == nil && len(unusable) > 0 {
		s.Unusable = &unusable[0]
	}
	if chunk.Next >= s.ends[chunk.Partition] {
		delete(s.ends, chunk.Partition)
	}
	if chunk.Release != nil {
		chunk.Release()
	}
}
