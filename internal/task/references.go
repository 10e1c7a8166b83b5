package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/checkpoint"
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

// refreshReferences switches to any newer reference data. The switch is a step, so replay repeats it.
func (t *attempt) refreshReferences() error {
	for _, reference := range t.plan.References {
		if err := t.refreshReference(reference.Alias); err != nil {
			return err
		}
	}
	return nil
}

func (t *attempt) refreshReference(alias string) error {
	name, offered := strings.ToLower(alias), t.deps.References.Latest(alias)
	state, loaded := t.references[name]
	latest := inForce(state.versions, offered, t.engine.Watermark())
	switch {
	case len(latest) == 0:
		return retry.Permanent(fmt.Errorf("reference data %s cannot be read, and this task has no earlier copy; the log gives the cause", alias))
	case slices.Equal(latest, state.versions), slices.Equal(latest, state.refused):
		return nil
	}
	// A refused step must not reach the journal, so this one is taken before it is noted.
	s := step{kind: referenceStep, name: name, versions: latest}
	err := t.secureReference(latest)
	if err == nil {
		err = t.take(s)
	}
	replaced := errors.Is(err, checkpoint.ErrNoBlob) // before it could be stored
	switch {
	case replaced && !slices.Equal(offered, t.deps.References.Latest(alias)):
		return t.refreshReference(alias)
	case loaded && (replaced || errors.As(err, new(unfitReference))):
		state.refused = latest
		t.references[name] = state
		t.deps.References.Refuse(alias, err)
		return nil
	case err == nil && t.lease != nil:
		t.unjournaled, t.readSinceCheckpoint = append(t.unjournaled, s), true
	}
	return err
}

// inForce gives the snapshots that events from the watermark on may join. Those that the task holds stay
// if they are older than all on offer: their files may be cleared away while it is behind.
func inForce(held, offered []Version, watermark value.Time) []Version {
	older := 0
	for older < len(held) && (len(offered) == 0 || held[older].From < offered[0].From) {
		older++
	}
	if older > 0 {
		offered = slices.Concat(held[:older], offered)
	}
	for len(offered) > 1 && offered[1].From <= watermark {
		offered = offered[1:]
	}
	return offered
}

func (t *attempt) setReference(s step) error {
	i := slices.IndexFunc(t.plan.References, func(r *plan.Reference) bool { return strings.EqualFold(r.Alias, s.name) })
	if i < 0 {
		return nil // the query was edited, and no longer reads it
	}
	var state referenceState
	var indexes []*stream.ReferenceIndex
	for _, version := range s.versions {
		shared, err := t.acquireIndex(t.plan.References[i], version)
		if err != nil {
			t.indexes.release(state.indexes...)
			return err
		}
		state.versions, state.indexes, indexes = s.versions, append(state.indexes, shared), append(indexes, shared.index)
	}
	t.engine.UseReference(indexes...)
	t.indexes.release(t.references[s.name].indexes...)
	t.references[s.name] = state
	return nil
}

func (t *attempt) acquireIndex(reference *plan.Reference, version Version) (shared *sharedIndex, err error) {
	key := indexKey{t.spec, t.id.role(), reference.Alias, version}
	err = t.retry("loading reference data", func(ctx context.Context) (err error) {
		shared, err = t.indexes.acquire(ctx, key, func() (*stream.ReferenceIndex, []string, error) {
			rows, err := t.deps.References.Load(ctx, version.Digest)
			if err != nil {
				return nil, nil, err
			}
			index, err := t.engine.IndexReference(reference, record.Snapshot{From: version.From, Rows: rows})
			if err != nil {
				return nil, nil, retry.Permanent(unfitReference{err})
			}
			return index, missingColumns(t.plan, reference, rows), nil
		})
		return err
	})
	return shared, err
}

// secureReference makes sure that Redis cannot lose the snapshots and keep a later journal entry that names them.
// Were it to go back just after a snapshot is stored, nothing would show. So an entry is written, and the snapshots
// are looked for again: if they are there, going back past them takes that entry too, and the next is refused.
func (t *attempt) secureReference(versions []Version) error {
	if t.lease == nil {
		return nil
	}
	_, err := t.keepSnapshots(versions)
	for copied := true; copied && err == nil; {
		if err = t.beforeGiving(); err == nil {
			err = t.journal()
		}
		if err == nil {
			copied, err = t.keepSnapshots(versions)
		}
	}
	return err
}

// keepSnapshots makes sure that snapshots are stored, and reports whether any had to be copied.
func (t *attempt) keepSnapshots(versions []Version) (copied bool, err error) {
	err = t.retry("storing reference data", func(ctx context.Context) error {
		for _, version := range versions {
			did, err := t.deps.References.Keep(ctx, version.Digest)
			// A call that failed may have copied it first.
			if copied = copied || did || err != nil; err != nil {
				return err
			}
		}
		return nil
	})
	return copied, err
}

// keepReferences makes sure that the snapshots which a checkpoint names are stored.
func (t *attempt) keepReferences() error {
	for _, state := range t.references {
		if _, err := t.keepSnapshots(state.versions); err != nil {
			return err
		}
	}
	return nil
}

// stats gives the engine's counters and sizes, with this task's share of the reference data.
func (t *attempt) stats() stream.Stats {
	stats := t.engine.Stats()
	for _, state := range t.references {
		for _, shared := range state.indexes {
			shared.index.AddShare(stats.Operators, t.deps.References.Size(shared.key.version.Digest), t.indexes.users(shared))
		}
	}
	return stats
}
