package matchrecognize

import (
	"fmt"

	"tidemark/internal/function"
	"tidemark/internal/value"
)

// ErrTooManyThreads is the error of an event that would take a partition past MaxThreads.
var ErrTooManyThreads = fmt.Errorf("over %d partial matches are open in one partition; shorten LIMIT DURATION, add PARTITION BY or tighten DEFINE, and raise `revision`", MaxThreads)

// smallMap is the most entries that a map may have had for it to be cleared: that costs as much as it ever held.
const smallMap = 64

// transition is the work of one event. It builds the next threads apart from the matcher, which a failure leaves as it was.
type transition struct {
	*Program
	at     value.Time
	fields []value.Value

	next    Matcher
	matches []value.Value
	matched int

	judged, passed uint64 // the local tests that have been made on this event, and their results

	attempt   uint64   // counts up for ever, so that reachedBy needs no clearing
	reachedBy []uint64 // the last attempt to reach each state, when no register is decisive
	reached   map[string]struct{}
	key       value.Encoder
	keys      value.Arena
	alone     bool // the attempt has one thread, whose moves all differ
}

// Feed takes a partition's next event, which fields gives as the value for each register. The matcher may keep
// those values. It calls found for each match that the event completes, oldest start first, with the
// registers and then the classifier; found must not keep that slice. After an error it is as if the event never came.
func (p *Program) Feed(m *Matcher, at value.Time, fields []value.Value, found func(match []value.Value)) error {
	s, width := &p.transition, len(p.Registers)
	s.at, s.fields, s.judged, s.passed = at, fields, 0, 0
	s.next.threads, s.next.registers, s.matches, s.matched = s.next.threads[:0], s.next.registers[:0], s.matches[:0], 0
	for from := 0; from < len(m.threads); {
		to := from + 1
		for to < len(m.threads) && !m.threads[to].opens {
			to++
		}
		if at-m.threads[from].began <= p.Duration {
			if err := s.advance(m.threads[from:to], m.registers[from*width:]); err != nil {
				return err
			}
		}
		from = to
	}
	if err := s.advance([]thread{{began: at, state: int32(p.entry)}}, p.blank); err != nil {
		return err
	}
	m.threads, m.registers = replace(m.threads, s.next.threads), replace(m.registers, s.next.registers)
	m.measure(width)
	for i := range s.matched {
		size := len(s.matches) / s.matched
		found(s.matches[i*size:][:size])
	}
	return nil
}

// replace copies next over old, and lets go of what is left of old.
func replace[T any](old, next []T) []T {
	const slack = 256
	if cap(old) > 8*len(next)+slack {
		return append([]T(nil), next...)
	}
	clear(old[min(len(next), len(old)):])
	return append(old[:0], next...)
}

// advance moves one attempt over the event. Its first thread to complete the pattern ends it.
func (s *transition) advance(threads []thread, registers []value.Value) error {
	width, first := len(s.Registers), len(s.next.threads)
	s.attempt, s.alone = s.attempt+1, len(threads) == 1
	if len(s.reached) > smallMap {
		s.reached = map[string]struct{}{}
	}
	clear(s.reached)
	for i := range threads {
		for _, target := range s.states[threads[i].state].follow {
			moved, err := s.move(&threads[i], registers[i*width:][:width], target)
			if err != nil {
				return err
			}
			if moved && s.states[target].accepts {
				s.complete()
				s.next.threads, s.next.registers = s.next.threads[:first], s.next.registers[:first*width]
				return nil
			}
		}
	}
	if len(s.next.threads) > first {
		s.next.threads[first].opens = true
	}
	return nil
}

// move adds the thread that takes the event in the state target, if the event fits and the thread is new.
func (s *transition) move(from *thread, registers []value.Value, target int) (bool, error) {
	variable := s.states[target].variable
	bit := uint64(1) << variable
	if s.judged&^s.passed&bit != 0 || s.reachedBy[target] == s.attempt {
		return false, nil
	}
	start := len(s.next.registers)
	s.next.registers = append(s.next.registers, registers...)
	registers = s.next.registers[start:]
	fits, err := s.label(registers, from.seen, variable)
	next := thread{began: from.began, state: int32(target), seen: from.seen | bit | 1<<Any}
	if err != nil || !fits || s.isRepeat(&next, registers) {
		s.next.registers = s.next.registers[:start]
		return false, err
	}
	if len(s.next.threads) == MaxThreads {
		return false, ErrTooManyThreads
	}
	if s.Classify {
		next.labels = from.labels.extended(variable)
	}
	s.next.threads = append(s.next.threads, next)
	return true, nil
}

// label counts the event into the registers as one of variable, and reports whether it meets that condition.
func (s *transition) label(registers []value.Value, seen uint64, variable int) (bool, error) {
	if err := s.update(registers, seen, s.tested[variable]); err != nil {
		return false, err
	}
	if bit := uint64(1) << variable; variable != Any && s.Variables[variable].Holds != nil && s.judged&bit == 0 {
		held, err := s.Variables[variable].Holds(registers, s.at)
		if s.local[variable] {
			if s.judged |= bit; held {
				s.passed |= bit
			}
		}
		if !held || err != nil {
			return false, err
		}
	}
	return true, s.update(registers, seen, s.carried[variable])
}

func (s *transition) update(registers []value.Value, seen uint64, which []int) (err error) {
	for _, i := range which {
		switch register := &s.Registers[i]; {
		case register.Keep == Last, register.Keep == First && seen&(1<<register.Variable) == 0:
			registers[i] = s.fields[i]
		case register.Keep != First:
			if registers[i], err = register.extreme(registers[i], s.fields[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Register) extreme(best, v value.Value) (value.Value, error) {
	v, err := r.Convert(v)
	if err != nil || v.IsNull() {
		return best, err
	}
	if best.IsNull() {
		return v, nil
	}
	order, err := function.Compare(v, best)
	if r.Keep == Min && order < 0 || r.Keep == Max && order > 0 {
		return v, err
	}
	return best, err
}

// isRepeat reports whether the attempt already has a thread with the same future.
func (s *transition) isRepeat(t *thread, registers []value.Value) bool {
	if len(s.decisive) == 0 {
		s.reachedBy[t.state] = s.attempt
		return false
	}
	if s.alone {
		return false
	}
	s.key.Bytes = s.key.Bytes[:0]
	s.key.Uint(uint64(t.state))
	s.key.Uint(t.seen & s.firsts)
	for _, i := range s.decisive {
		s.key.Value(registers[i])
	}
	if _, repeat := s.reached[string(s.key.Bytes)]; repeat {
		return true
	}
	s.reached[s.keys.String(value.UnsafeText(s.key.Bytes).Text())] = struct{}{}
	return false
}

// complete makes a match of the newest thread.
func (s *transition) complete() {
	s.matched++
	s.matches = append(s.matches, s.next.registers[len(s.next.registers)-len(s.Registers):]...)
	if !s.Classify {
		return
	}
	var names []value.Value
	for _, r := range s.next.threads[len(s.next.threads)-1].labels.runs() {
		name := value.Null
		if int(r.variable) < len(s.Variables) {
			name = value.Text(s.Variables[r.variable].Name)
		}
		for range r.events {
			names = append(names, name)
		}
	}
	s.matches = append(s.matches, value.Array(names))
}
