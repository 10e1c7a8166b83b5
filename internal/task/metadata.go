package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/checkpoint"
	"tidemark/internal/migrate"
	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

const resetAdvice = "`processor reset` forgets the job's state, and the next run rebuilds its results from the log"

// ErrOtherQuery marks stored state that belongs to a different query.
var ErrOtherQuery = errors.New("the stored state was built by a different query")

// runMetadata is what a run's tasks must agree on. The first to start writes it. It is stored as JSON.
type runMetadata struct {
	Generation value.Time
	From       value.Time          // the first output time
	Partitions []int32             // of each input, at the first start
	Topics     record.TopicNumbers `json:",omitempty"` // see topics.go
	// Fingerprint is what the state rests on. The order of its shuffles numbers them in the internal topic.
	Fingerprint []element
	Work        []string `json:",omitempty"` // as in Spec
	// Definition is that of the instance that last took a task.
	Definition string
	// Format1 is the fingerprint that the run had in format 1, if it began there. Some tasks may not have left that yet.
	Format1 []string `json:",omitempty"`

	Revision int    `json:",omitempty"` // 0 means 1
	Suffix   string `json:",omitempty"` // of the tasks' stored names
	Pause    string `json:",omitempty"` // random text while a takeover has the old tasks stand down; see takeover.go
}

type element struct {
	plan.Element
	Text string // only for messages
}

func newRunMetadata(spec *Spec, p *plan.Plan) runMetadata {
	c := runMetadata{From: spec.From, Work: spec.Work, Definition: string(spec.Definition), Topics: p.Topics}
	if spec.Revision > 1 && !spec.Bounded {
		c.Revision = spec.Revision
	}
	for _, e := range p.Fingerprint() {
		text := fmt.Sprintf("the %s shape", p.Shape)
		if p.Receivers > 0 {
			text += fmt.Sprintf(" with %d receivers", p.Receivers)
		}
		if e.Operator != nil {
			text = fmt.Sprintf("step %q (%s)", e.Operator.Base().Name, strings.Join(explain.Details(e.Operator), "; "))
		}
		c.Fingerprint = append(c.Fingerprint, element{e, text})
	}
	return c
}

func (c *runMetadata) encode() []byte {
	encoded, _ := json.Marshal(c) // it holds only texts and whole numbers
	return encoded
}

// openRunMetadata gives stored metadata as the spec would store it, or fails if the spec cannot go on from it.
func openRunMetadata(stored checkpoint.Versioned, spec *Spec, p *plan.Plan) (runMetadata, error) {
	if stored.Format == 1 {
		return migrateRunMetadata(stored.Bytes, spec, p)
	}
	var c runMetadata
	if err := json.Unmarshal(stored.Bytes, &c); err != nil {
		return c, damaged(err)
	}
	own := newRunMetadata(spec, p)
	had, has := append(unfitting(c.Fingerprint, own.Fingerprint), linesNotIn(c.Work, own.Work)...), append(unfitting(own.Fingerprint, c.Fingerprint), linesNotIn(own.Work, c.Work)...)
	if len(had)+len(has) > 0 {
		return c, otherQuery(spec, had, has)
	}
	c.Definition = own.Definition
	return c, nil
}

func migrateRunMetadata(stored []byte, spec *Spec, p *plan.Plan) (runMetadata, error) {
	old, err := migrate.ReadMetadata(stored)
	if err != nil {
		return runMetadata{}, damaged(err)
	}
	c := newRunMetadata(spec, p)
	c.Generation, c.From, c.Partitions, c.Format1 = old.Generation, old.From, old.Partitions, old.Fingerprint
	order := migrate.Order(p)
	slices.SortStableFunc(c.Fingerprint, func(a, b element) int { return slices.Index(order, a.Operator) - slices.Index(order, b.Operator) })
	return c, c.checkFormat1(p)
}

// checkFormat1 fails unless the plan can read what the run stored in format 1, which says nothing of its own layout.
func (c *runMetadata) checkFormat1(p *plan.Plan) error {
	own := append(migrate.Fingerprint(p), c.Work...)
	if slices.Equal(own, c.Format1) {
		return nil
	}
	return differing(linesNotIn(c.Format1, own), linesNotIn(own, c.Format1),
		"The state is from an earlier release, so run this release with the job file unchanged before you edit it")
}

// shuffles gives the plan's shuffles in the order that numbers them.
func (c *runMetadata) shuffles(p *plan.Plan) (shuffles []*plan.Shuffle) {
	own := p.Fingerprint()
	for _, stored := range c.Fingerprint {
		for _, e := range own {
			if shuffle, ok := e.Operator.(*plan.Shuffle); ok && e.ID == stored.ID && !slices.Contains(shuffles, shuffle) {
				shuffles = append(shuffles, shuffle)
				break
			}
		}
	}
	return shuffles
}

// unfitting describes the elements that have no partner among the others.
func unfitting(elements, others []element) (texts []string) {
	others = slices.Clone(others)
	for _, e := range elements {
		if i := slices.IndexFunc(others, func(other element) bool { return e.Fits(other.Element) }); i >= 0 {
			others = slices.Delete(others, i, i+1)
		} else {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func linesNotIn(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func otherQuery(spec *Spec, had, has []string) error {
	return differing(had, has, fmt.Sprintf("To make this change, put the line `revision: %d` in the job file; `processor diff` shows what that keeps and rebuilds", max(spec.Revision, 1)+1))
}

func differing(had, has []string, advice string) error {
	list := func(lines []string) string {
		if len(lines) == 0 {
			return "no step that the other lacks"
		}
		return strings.Join(lines, "; ")
	}
	return retry.Permanent(fmt.Errorf("%w. It had: %s. This job has: %s. %s", ErrOtherQuery, list(had), list(has), advice))
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return retry.Permanent(fmt.Errorf("the checkpoint is damaged: %w; %s", err, resetAdvice))
}

// CheckState fails if the store holds state that the spec cannot resume. An instance asks before it
// joins the group, so that a bad rollout leaves the old one running.
func CheckState(ctx context.Context, store checkpoint.Store, spec *Spec) error {
	stored, err := store.RunMetadata(ctx)
	if err != nil || stored.Bytes == nil {
		return err
	}
	p, err := spec.NewPlan()
	if err == nil {
		_, err = openRunMetadata(stored, spec, p)
	}
	return err
}

func partitionCounts(inputs int, partitions []record.InputPartition) []int32 {
	counts := make([]int32, inputs)
	for _, partition := range partitions {
		if partition.Input < inputs {
			counts[partition.Input] = max(counts[partition.Input], partition.Partition+1)
		}
	}
	return counts
}

func (t *attempt) proposal(partitions []record.InputPartition) runMetadata {
	c := newRunMetadata(t.spec, t.plan)
	c.Partitions = partitionCounts(len(t.plan.Inputs), partitions)
	return c
}

// establish reads the run's metadata, writing it first if this is the first start, and gives it as it found it.
// It then brings the stored format and definition up to date.
func (t *attempt) establish(partitions []record.InputPartition) (stored checkpoint.Versioned, err error) {
	t.metadata = t.proposal(partitions)
	if err := t.partitioning.checkKeyedPartitions(partitions); err != nil {
		return stored, err
	}
	err = t.retry("reading the job's state", func(ctx context.Context) (err error) {
		if t.metadata.Generation, err = t.deps.Now(ctx); err != nil {
			return err
		}
		if t.spec.StartNow {
			t.metadata.From = t.metadata.Generation
		}
		stored, err = t.deps.Store.SwapRunMetadata(ctx, checkpoint.Versioned{}, t.metadata.encode())
		return err
	})
	if err == nil {
		_, err = t.mayRun(stored)
	}
	if err == nil {
		t.metadata, err = openRunMetadata(stored, t.spec, t.plan)
	}
	if err == nil {
		err = t.checkTopicNumbers()
	}
	if err == nil {
		err = t.partitioning.checkKeyedPartitions(partitions)
	}
	if current := t.metadata.encode(); err == nil && !t.finishing && !slices.Equal(current, stored.Bytes) {
		err = t.retry("storing the job's definition", func(ctx context.Context) error {
			_, err := t.deps.Store.SwapRunMetadata(ctx, stored, current)
			return err
		})
	}
	return stored, err
}
