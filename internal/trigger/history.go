package trigger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"tidemark/internal/retry"
	"tidemark/internal/value"
)

const stateFormat = 1

var (
	errFenced   = errors.New("another instance fires the trigger, or Redis lost acknowledged writes")
	errConflict = errors.New("the trigger's history changed meanwhile")
)

// Store holds one trigger's state. It does not retry, and every call is safe to repeat.
type Store interface {
	// Claim makes owner the only one who may fire.
	Claim(ctx context.Context, owner string) error
	// Load leaves out State and Files if the revision is still known, and Files unless they are asked for.
	Load(ctx context.Context, known string, withFiles bool) (Stored, error)
	// Swap applies a change if the stored revision, and any owner that the change names, are as it expects.
	Swap(ctx context.Context, change Change) (swapped bool, err error)
}

// Stored is what a Store holds. All is empty for a trigger that has never run.
type Stored struct {
	Owner, Revision, State string
	Files                  map[string]string
}

// Change replaces a stored state. Revisions are random, so none comes again after Redis has lost writes.
type Change struct {
	Owner, Before, After, State string
	Files                       []FileChange
}

// Read gives a trigger's stored state.
func Read(ctx context.Context, store Store) (*State, error) {
	stored, err := store.Load(ctx, "", false)
	if err != nil {
		return nil, err
	}
	return Decode(stored)
}

const resetAdvice = "`processor reset` forgets the history of the job's triggers"

// Decode gives the state in what a Store holds.
func Decode(stored Stored) (*State, error) {
	s := &State{files: stored.Files}
	if stored.State == "" {
		s.Format = stateFormat
		return s, nil
	}
	err := json.Unmarshal([]byte(stored.State), s)
	if s.Format > stateFormat {
		return nil, retry.Permanent(fmt.Errorf("the history has format version %d, and this release reads version %d; run the newer release; %s", s.Format, stateFormat, resetAdvice))
	}
	if err != nil || s.Format != stateFormat {
		return nil, retry.Permanent(errors.New("the history is damaged; restore Redis from a backup; " + resetAdvice))
	}
	return s, nil
}

// Check fails if the state was left by a trigger of another type.
func (d *Definition) Check(s *State) error {
	if cmp.Or(s.Type, d.Type) != d.Type {
		return retry.Permanent(fmt.Errorf("its history is that of a trigger of type %s; give it a new name; or %s", s.Type, resetAdvice))
	}
	return nil
}

// history is a copy of the stored state, which changes only by compare-and-set.
type history struct {
	definition *Definition
	store      Store
	owner      string // "" for one who sends a command

	state             *State
	revision, encoded string // revision is "" while state cannot be trusted
}

func (h *history) refresh(ctx context.Context) error {
	stored, err := h.store.Load(ctx, h.revision, h.owner != "")
	switch {
	case err != nil:
		return err
	case h.owner != "" && stored.Owner != h.owner:
		return errFenced
	case h.revision != "" && stored.Revision == h.revision:
		return nil
	}
	state, err := Decode(stored)
	if err == nil {
		err = h.definition.Check(state)
	}
	if err == nil {
		state.Type = h.definition.Type
		h.state, h.revision, h.encoded = state, stored.Revision, stored.State
	}
	return err
}

// update applies a change to the latest state and stores the result.
func (h *history) update(ctx context.Context, change func(Machine) error) error {
	for {
		if h.revision == "" {
			if err := h.refresh(ctx); err != nil {
				return err
			}
		}
		if err := h.try(ctx, change); !errors.Is(err, errConflict) {
			return err
		}
	}
}

func (h *history) try(ctx context.Context, change func(Machine) error) error {
	before := h.revision
	h.revision = ""
	if err := change(Machine{h.definition, h.state, value.TimeOf(time.Now())}); err != nil {
		return err
	}
	encoded, err := json.Marshal(h.state)
	if err != nil {
		return err
	}
	if string(encoded) == h.encoded && len(h.state.fileChanges) == 0 {
		h.revision = before
		return nil
	}
	next := Change{Owner: h.owner, Before: before, After: rand.Text(), State: string(encoded), Files: h.state.fileChanges}
	if swapped, err := h.store.Swap(ctx, next); err != nil || !swapped {
		return cmp.Or(err, errConflict)
	}
	h.revision, h.encoded, h.state.fileChanges = next.After, next.State, nil
	return nil
}
