package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/checkpoint"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// referenceState is what the task has of one set of reference data.
type referenceState struct {
	versions []Version
	indexes  []*sharedIndex // one for each version
	refused  []Version      // the last that did not fit the query
}

type unfitReference struct{ error }

// referenceData holds the versions of reference data that a task's engine joins.
type referenceData struct {
	*scope
	tables  *tables
	journal journal
	apply   func(op) error
	held    map[string]referenceState // by alias, in lower case
}

func (r *referenceData) close() {
	r.tables.close()
	for _, state := range r.held {
		r.indexes.release(state.indexes...)
	}
}

// ops gives the ops that bring a restored engine to the versions in use.
func (r *referenceData) ops() (ops []op) {
	for _, alias := range slices.Sorted(maps.Keys(r.held)) {
		ops = append(ops, op{kind: referenceOp, name: alias, versions: r.held[alias].versions})
	}
	return ops
}

// refresh switches to any newer reference data. The switch is an op, so replay repeats it.
func (r *referenceData) refresh() error {
	for _, reference := range r.plan.References {
		if reference.Table != nil {
			continue
		}
		if err := r.refreshOne(reference.Alias); err != nil {
			return err
		}
	}
	return r.tables.betweenOps()
}

func (r *referenceData) refreshOne(alias string) error {
	name, offered := strings.ToLower(alias), r.deps.References.Latest(alias)
	state, loaded := r.held[name]
	latest := inForce(state.versions, offered, r.engine.Watermark()-r.spec.Rules.ReviseWithin)
	switch {
	case len(latest) == 0:
		return retry.Permanent(fmt.Errorf("reference data %s cannot be read, and this task has no earlier copy; the log gives the cause", alias))
	case slices.Equal(latest, state.versions), slices.Equal(latest, state.refused):
		return nil
	}
	// A refused op must not reach the journal, so this one is applied before it is recorded.
	o := op{kind: referenceOp, name: name, versions: latest}
	err := r.secure(latest)
	if err == nil {
		err = r.apply(o)
	}
	replaced := errors.Is(err, checkpoint.ErrNoBlob) // before it could be stored
	switch {
	case replaced && !slices.Equal(offered, r.deps.References.Latest(alias)):
		return r.refreshOne(alias)
	case loaded && (replaced || errors.As(err, new(unfitReference))):
		state.refused = latest
		r.held[name] = state
		r.deps.References.Refuse(alias, err)
		return nil
	case err == nil:
		r.journal.record(o)
		r.unsaved = true
	}
	return err
}

// inForce gives the versions that events from a time on may join. Those that the task holds stay
// if they are older than all on offer: their files may be cleared away while it is behind.
func inForce(held, offered []Version, earliest value.Time) []Version {
	older := 0
	for older < len(held) && (len(offered) == 0 || held[older].From < offered[0].From) {
		older++
	}
	if older > 0 {
		offered = slices.Concat(held[:older], offered)
	}
	for len(offered) > 1 && offered[1].From <= earliest {
		offered = offered[1:]
	}
	return offered
}

func (r *referenceData) use(o op) error {
	i := nocase.IndexBy(r.plan.References, o.name, func(r *plan.Reference) string { return r.Alias })
	if i < 0 || r.plan.References[i].Table != nil {
		return nil // the job was edited, and no longer reads these versions
	}
	var state referenceState
	var indexes []*stream.ReferenceIndex
	for _, version := range o.versions {
		shared, err := r.acquireIndex(r.plan.References[i], version)
		if err != nil {
			r.indexes.release(state.indexes...)
			return r.unlessFenced(err)
		}
		state.versions, state.indexes, indexes = o.versions, append(state.indexes, shared), append(indexes, shared.index)
	}
	r.engine.UseReference(indexes...)
	r.indexes.release(r.held[o.name].indexes...)
	r.held[o.name] = state
	return nil
}

func (r *referenceData) acquireIndex(reference *plan.Reference, version Version) (shared *sharedIndex, err error) {
	key := indexKey{r.spec, r.id.role(), reference.Alias, version}
	err = r.retry("loading reference data", func(ctx context.Context) (err error) {
		shared, err = r.indexes.acquire(ctx, key, func() (*stream.ReferenceIndex, []string, error) {
			rows, err := r.deps.References.Load(ctx, version.Digest)
			if err != nil {
				return nil, nil, err
			}
			index, err := r.engine.IndexReference(reference, record.Snapshot{From: version.From, Rows: rows})
			if err != nil {
				return nil, nil, retry.Permanent(unfitReference{err})
			}
			return index, missingColumns(r.plan, reference, rows), nil
		})
		return err
	})
	return shared, err
}

// secure stores a copy of each version, so that no journal entry can name one that Redis lacks. Storing is not enough:
//
//  1. The task stores version V. Redis fails over and loses it, which nothing shows.
//  2. The task appends entry 8, "use V", and is killed. Replay cannot find V.
//
// So it appends entry 8 without that op, and then looks for V again. If V is there, any failover that loses it loses
// the later entry 8 too, and entry 9, "use V", is refused. If V had to be copied again, it repeats all this.
func (r *referenceData) secure(versions []Version) error {
	if r.deps.Store == nil {
		return nil
	}
	_, err := r.keep(versions)
	for copied := true; copied && err == nil; {
		if err = r.journal.commit(); err == nil {
			err = r.journal.append()
		}
		if err == nil {
			copied, err = r.keep(versions)
		}
	}
	return err
}

// keep makes sure that versions are stored, and reports whether any had to be copied.
func (r *referenceData) keep(versions []Version) (copied bool, err error) {
	err = r.retry("storing reference data", func(ctx context.Context) error {
		for _, version := range versions {
			did, err := r.deps.References.Keep(ctx, version.Digest)
			// A call that failed may have copied it first.
			if copied = copied || did || err != nil; err != nil {
				return err
			}
		}
		return nil
	})
	return copied, err
}

// keepAll makes sure that the versions which a checkpoint names are stored.
func (r *referenceData) keepAll() error {
	for _, state := range r.held {
		if _, err := r.keep(state.versions); err != nil {
			return r.unlessFenced(err)
		}
	}
	return nil
}

// unlessFenced looks at the journal before a missing version stops the job. A failover that lost the version has also
// lost the later entry that names it, and the task need only restore.
func (r *referenceData) unlessFenced(err error) error {
	if !errors.Is(err, checkpoint.ErrNoBlob) {
		return err
	}
	if fenced := r.journal.commit(); fenced != nil {
		return fenced
	}
	return cmp.Or(r.journal.append(), err)
}

// stats gives the engine's counters and sizes, with this task's share of the reference data.
func (r *referenceData) stats() stream.Stats {
	stats := r.engine.Stats()
	for _, joined := range r.tables.all {
		r.engine.AddTableShare(stats.Operators, joined.reference, joined.reader.Share())
	}
	for _, state := range r.held {
		for _, shared := range state.indexes {
			shared.index.AddShare(stats.Operators, r.deps.References.Size(shared.key.version.Digest), r.indexes.users(shared))
		}
	}
	return stats
}
