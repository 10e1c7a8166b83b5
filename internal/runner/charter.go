package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/checkpoint"
	"tidemark/internal/fault"
	"tidemark/internal/value"
)

const resetAdvice = "`processor reset` forgets the job's state, and the next run rebuilds its results from the log"

// ErrOtherQuery marks stored state that belongs to a different query.
var ErrOtherQuery = errors.New("the stored state was built by a different query")

// charter is what a run's tasks must agree on. The first to start writes it.
type charter struct {
	generation  value.Time
	from        value.Time // the first output time
	fingerprint []string
	partitions  []int32 // of each input, at the first start
	// routesBySpelling marks a run that the first release began: its charter ends after the partitions.
	routesBySpelling bool
}

func (c *charter) encode() []byte {
	var e value.Encoder
	e.Time(c.generation)
	e.Time(c.from)
	e.Len(len(c.fingerprint))
	for _, line := range c.fingerprint {
		e.Text(line)
	}
	e.Len(len(c.partitions))
	for _, count := range c.partitions {
		e.Uint(uint64(count))
	}
	e.Bool(c.routesBySpelling)
	return e.Bytes
}

func decodeCharter(stored []byte) (charter, error) {
	d := value.Decoder{Bytes: stored}
	c := charter{generation: d.Time(), from: d.Time()}
	for range d.Len() {
		c.fingerprint = append(c.fingerprint, d.Text())
	}
	for range d.Len() {
		c.partitions = append(c.partitions, int32(d.Uint()))
	}
	c.routesBySpelling = len(d.Bytes) == 0 || d.Bool()
	return c, damaged(d.Err())
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fault.Permanent(fmt.Errorf("the checkpoint is damaged: %w; %s", err, resetAdvice))
}

// CheckState fails if the store holds state that the spec cannot resume. An instance asks before it
// joins the group, so that a bad rollout leaves the old one running.
func CheckState(ctx context.Context, store checkpoint.Store, spec *Spec) error {
	stored, err := store.Charter(ctx)
	if err != nil || stored == nil {
		return err
	}
	c, err := decodeCharter(stored)
	if err != nil {
		return err
	}
	return c.check(spec.Fingerprint)
}

func (c *charter) check(fingerprint []string) error {
	if slices.Equal(c.fingerprint, fingerprint) {
		return nil
	}
	return fault.Permanent(fmt.Errorf("%w. It had: %s. This job has: %s. Undo the change or give the job a new name; or stop every instance, after which %s",
		ErrOtherQuery, linesNotIn(c.fingerprint, fingerprint), linesNotIn(fingerprint, c.fingerprint), resetAdvice))
}

func linesNotIn(lines, others []string) string {
	own := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	if len(own) == 0 {
		return "no step that the other lacks"
	}
	return strings.Join(own, "; ")
}

func partitionCounts(inputs int, lanes []value.Lane) []int32 {
	counts := make([]int32, inputs)
	for _, lane := range lanes {
		if lane.Input < inputs {
			counts[lane.Input] = max(counts[lane.Input], lane.Partition+1)
		}
	}
	return counts
}

func (t *tenure) proposal(lanes []value.Lane) charter {
	return charter{from: t.spec.From, fingerprint: t.spec.Fingerprint, partitions: partitionCounts(len(t.plan.Inputs), lanes)}
}

// establish reads the run's charter, writing it first if this is the first start, and gives it as stored.
func (t *tenure) establish(lanes []value.Lane) (stored []byte, err error) {
	t.charter = t.proposal(lanes)
	if err := t.checkKeyedPartitions(lanes); err != nil {
		return nil, err
	}
	err = t.retry("reading the job's state", func(ctx context.Context) (err error) {
		if t.charter.generation, err = t.world.Now(ctx); err != nil {
			return err
		}
		if t.spec.StartNow {
			t.charter.from = t.charter.generation
		}
		stored, err = t.world.Store.Establish(ctx, t.charter.encode())
		return err
	})
	if err == nil {
		t.charter, err = decodeCharter(stored)
	}
	if err == nil {
		err = t.charter.check(t.spec.Fingerprint)
	}
	if err == nil {
		err = t.checkKeyedPartitions(lanes)
	}
	return stored, err
}

// checkKeyedPartitions fails if the shape rests on a partition_key, and a key's events may be in two tasks.
func (t *tenure) checkKeyedPartitions(lanes []value.Lane) error {
	const advice = "remove partition_key, or use repartition, so that Tidemark groups the keys itself"
	if !t.plan.KeyTrusted {
		return nil
	}
	counts := partitionCounts(len(t.plan.Inputs), lanes)
	for i, count := range counts {
		name := t.plan.Inputs[i].Alias
		if count != t.charter.partitions[i] {
			return fault.Permanent(fmt.Errorf("input %s went from %d to %d partitions, so its keys have moved: %s; then %s",
				name, t.charter.partitions[i], count, advice, resetAdvice))
		}
		if count != counts[0] {
			return fault.Permanent(fmt.Errorf("input %s has %d partitions and %s has %d, so equal keys do not meet: %s",
				t.plan.Inputs[0].Alias, counts[0], name, count, advice))
		}
	}
	return nil
}
