package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tidemark/internal/fault"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// referenceState is what the task has of one set of reference data.
type referenceState struct {
	versions []Version
	refused  []Version // the last that did not fit the query
}

type unfitReference struct{ error }

// refreshReferences switches to any newer reference data. The switch is a step, so replay repeats it.
func (t *tenure) refreshReferences() error {
	for _, reference := range t.plan.References {
		alias := strings.ToLower(reference.Alias)
		state, loaded := t.references[alias]
		latest := t.world.References.Latest(reference.Alias)
		for len(latest) > 1 && latest[1].From <= t.engine.Watermark() {
			latest = latest[1:]
		}
		if loaded && (slices.Equal(latest, state.versions) || state.refused != nil && slices.Equal(latest, state.refused)) {
			continue
		}
		// A refused step must not reach the journal, so this one is taken before it is noted.
		s := step{kind: referenceStep, name: alias, versions: latest}
		err := t.take(s)
		if loaded && errors.As(err, new(unfitReference)) {
			t.references[alias] = referenceState{versions: state.versions, refused: latest}
			t.world.References.Refuse(reference.Alias, err)
			continue
		}
		if err != nil {
			return err
		}
		if t.lease != nil {
			t.unjournaled, t.readSinceCheckpoint = append(t.unjournaled, s), true
		}
	}
	return nil
}

func (t *tenure) setReference(s step) error {
	i := slices.IndexFunc(t.plan.References, func(r *plan.Reference) bool { return strings.EqualFold(r.Alias, s.name) })
	if i < 0 {
		return nil // the query was edited, and no longer reads it
	}
	snapshots, err := t.loadSnapshots(s.versions)
	if err != nil {
		return err
	}
	if err := t.engine.SetReference(t.plan.References[i], snapshots); err != nil {
		return fault.Permanent(unfitReference{err})
	}
	t.references[s.name] = referenceState{versions: s.versions}
	return nil
}

func (t *tenure) loadSnapshots(versions []Version) ([]value.Snapshot, error) {
	snapshots := make([]value.Snapshot, len(versions))
	for i, version := range versions {
		snapshots[i].From = version.From
		err := t.retry("loading reference data", func(ctx context.Context) (err error) {
			snapshots[i].Rows, err = t.world.References.Load(ctx, version.Digest)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}

// keepReferences makes sure that the snapshots which a checkpoint names are stored.
func (t *tenure) keepReferences() error {
	for _, state := range t.references {
		if _, err := t.loadSnapshots(state.versions); err != nil {
			return err
		}
	}
	return nil
}
