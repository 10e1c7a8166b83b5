// Package oracle is the engine's oracle, for tests. It keeps every event and recomputes each result from
// the definitions, and shares no logic with the parser, the planner or the engine.
package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Origin is when the events begin: an hour after the fake clock of testing/synctest starts.
const Origin = value.UnixEpoch + 10957*value.Day + value.Hour

// Event is one record. The queries call its fields id, k, g, v and ts.
type Event struct {
	Partition record.InputPartition `json:"Lane"`
	Offset    int64
	Arrival   value.Time
	ID        int64
	K         string
	G         int64
	V         *int64
	Own       value.Time

	// Quiet lists the moments at which the partition was confirmed quiet just before this event.
	Quiet []value.Time
	// Colours is the version of the reference data that was in force when this event was read.
	Colours int

	t, highestArrival value.Time
}

// JSON is the event's payload.
func (e *Event) JSON() []byte {
	return fmt.Appendf(nil, `{"id":%d,"k":%q,"g":%d,"v":%s,"ts":%q}`, e.ID, e.K, e.G, text(e.value()), e.Own)
}

func (e *Event) value() any {
	if e.V == nil {
		return nil
	}
	return *e.V
}

// Rules are the ordering settings.
type Rules struct {
	OutOfOrder, Late value.Time // Late is value.Never for none
	Drop             bool
	BrokerStamped    bool
	ReviseWithin     value.Time // if not 0, late events keep their own time
}

// RandomRules picks tolerances that the events of RandomLog often cross.
func RandomRules(rng *rand.Rand) Rules {
	rules := Rules{OutOfOrder: seconds(rng, 0, 4), Late: seconds(rng, 0, 8), Drop: rng.IntN(2) == 0, BrokerStamped: rng.IntN(2) == 0}
	if rng.IntN(4) == 0 {
		rules.Late = value.Never
	}
	return rules
}

func seconds(rng *rand.Rand, low, high int) value.Time {
	return value.Time(low+rng.IntN(high-low+1)) * value.Second
}

// RandomLog makes about n events in order of arrival, with ties, boundaries, gaps, disorder and holes in the
// offsets. With keyed, a key stays in one partition.
func RandomLog(rng *rand.Rand, n, inputs, partitions int, keyed bool) []*Event {
	var log []*Event
	offsets, now, keys := map[record.InputPartition]int64{}, Origin, 1+rng.IntN(5)
	for id := range int64(n) {
		if now += value.Time(rng.IntN(3)) * value.Second / 2; rng.IntN(25) == 0 {
			now += seconds(rng, 3, 20)
		}
		key := rng.IntN(keys)
		e := &Event{ID: id, K: strings.Repeat(string(rune('a'+key)), 1+key*7), G: rng.Int64N(3), Arrival: now, Own: now - value.Time(rng.IntN(8))*value.Second/2}
		if e.Partition = (record.InputPartition{Input: rng.IntN(inputs), Partition: rng.Int32N(int32(partitions))}); keyed {
			e.Partition.Partition = int32(key % partitions)
		}
		switch rng.IntN(30) {
		case 0:
			e.Own += 6 * value.Minute
		case 1:
			e.Own -= seconds(rng, 5, 30)
		case 2:
			e.Own += value.Time(rng.IntN(3) - 1)
		case 3:
			e.Arrival -= seconds(rng, 1, 3)
		}
		if rng.IntN(8) > 0 {
			e.V = new(rng.Int64N(20) - 5)
		}
		e.Offset = offsets[e.Partition] + rng.Int64N(5)/4
		offsets[e.Partition] = e.Offset + 1
		log = append(log, e)
	}
	return log
}

// stamp gives the events that are kept, each with its timestamp, in the order that operators see them.
func stamp(log []*Event, rules Rules, perKey bool) []*Event {
	var kept []*Event
	for i, original := range log {
		e, floor := *original, value.Beginning
		e.highestArrival = value.Beginning
		for _, earlier := range log[:i+1] {
			if earlier.Partition == e.Partition {
				e.highestArrival = max(e.highestArrival, earlier.Arrival)
				for _, at := range earlier.Quiet {
					floor = max(floor, at-value.Second-min(rules.Late, value.MaxTime))
				}
			}
		}
		for _, earlier := range kept {
			if earlier.Partition == e.Partition && (!perKey || earlier.K == e.K) {
				floor = max(floor, earlier.t-rules.OutOfOrder)
			}
		}
		if rules.BrokerStamped {
			e.Arrival = e.highestArrival
		}
		late := e.Arrival-e.Own > rules.Late
		if e.t = e.Own; late {
			e.t = e.Arrival - rules.Late
		}
		if rules.ReviseWithin > 0 {
			if rules.BrokerStamped && late {
				floor = max(floor, e.t)
			}
			if e.t = e.Own; e.Own-e.Arrival <= 5*value.Minute && e.Own >= floor-rules.ReviseWithin {
				kept = append(kept, &e)
			}
			continue
		}
		if e.Own-e.Arrival > 5*value.Minute || rules.Drop && (late || e.t < floor) {
			continue
		}
		e.t = max(e.t, floor)
		kept = append(kept, &e)
	}
	slices.SortFunc(kept, func(a, b *Event) int {
		return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.highestArrival, b.highestArrival),
			cmp.Compare(a.Partition.Partition, b.Partition.Partition), cmp.Compare(a.Partition.Input, b.Partition.Input), cmp.Compare(a.Offset, b.Offset))
	})
	return kept
}

func where(events []*Event, test func(*Event) bool) []*Event {
	return slices.DeleteFunc(slices.Clone(events), func(e *Event) bool { return !test(e) })
}
