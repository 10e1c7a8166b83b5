package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/checkpoint"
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
		if err := t.refreshReference(reference.Alias); err != nil {
			return err
		}
	}
	return nil
}

func (t *tenure) refreshReference(alias string) error {
	name, offered := strings.ToLower(alias), t.world.References.Latest(alias)
	state, loaded := t.references[name]
	latest := inForce(state.versions, offered, t.engine.Watermark())
	switch {
	case len(latest) == 0:
		return fault.Permanent(fmt.Errorf("reference data %s cannot be read, and this task has no earlier copy; the log gives the cause", alias))
	case slices.Equal(latest, state.versions), slices.Equal(latest, state.refused):
		return nil
	}
	// A refused step must not reach the journal, so this one is taken before it is noted.
	s := step{kind: referenceStep, name: name, versions: latest}
	err := t.take(s)
	replaced := errors.Is(err, checkpoint.ErrNoBlob) // before it could be stored
	switch {
	case replaced && !slices.Equal(offered, t.world.References.Latest(alias)):
		return t.refreshReference(alias)
	case loaded && (replaced || errors.As(err, new(unfitReference))):
		t.references[name] = referenceState{versions: state.versions, refused: latest}
		t.world.References.Refuse(alias, err)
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
		for _, version := range state.versions {
			keep := func(ctx context.Context) error { return t.world.References.Keep(ctx, version.Digest) }
			if err := t.retry("storing reference data", keep); err != nil {
				return err
			}
		}
	}
	return nil
}
