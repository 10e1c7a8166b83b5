// Package matchrecognize matches the regular expressions of MATCH_RECOGNIZE against the events of one partition.
//
// Every event starts an attempt, and an attempt is a list of threads in order of preference: one for each way
// of labelling its events that could still lead somewhere. A thread holds no events, only its place in the
// pattern and some registers (first, last, lowest or highest value of a field among one variable's events).
// Two threads of an attempt that agree on their place and on the registers that a condition can still read
// have the same future, so only the preferred one is kept. That is why no pattern takes exponential time.
package matchrecognize

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// Limits.
const (
	MaxVariables = 63
	MaxStates    = 2000    // in a pattern whose counted repetitions are written out
	MaxThreads   = 100_000 // in one partition
)

// Any is the variable of the pattern's dots, and of a Register that covers all events.
const Any = MaxVariables

// Definition is a MATCH_RECOGNIZE clause.
type Definition struct {
	Pattern   *sql.Pattern
	Variables []Variable // at most MaxVariables, among them all that the pattern names
	Registers []Register
	Duration  value.Time
	Classify  bool // a match ends with the array of its events' variables
}

// Variable is a name in the pattern.
type Variable struct {
	Name string
	// Holds tests the registers, the candidate event counted in. Nil matches every event.
	Holds func(registers []value.Value, at value.Time) (bool, error)
	Reads []int // the registers that Holds looks at
}

// Keep says which value a Register keeps.
type Keep uint8

// The kinds of register. Min and Max skip NULLs.
const (
	First Keep = iota
	Last
	Min
	Max
)

// Register follows one field through the events of one variable.
type Register struct {
	Variable int
	Keep     Keep
	Convert  func(value.Value) (value.Value, error) // prepares a value for Min and Max
}

// state is a place in the pattern: it takes an event as its variable, or else is a fork or the end.
type state struct {
	variable int // noEvent for a fork or the end
	next     []int
	// For a state that takes an event: the states that can take the next, best first, and whether the pattern can end here.
	follow  []int
	accepts bool
}

const (
	noEvent = -1
	end     = 0 // the state in which the pattern is complete
)

// Program is a compiled Definition. It holds scratch space, so one goroutine uses it and its Matchers.
type Program struct {
	Definition
	states []state
	entry  int // stands before the first event
	parts  int // of the pattern, compiled so far

	tested, carried [Any + 1][]int // the registers that an event updates before and after its variable's test
	local           [Any + 1]bool  // the test reads the candidate alone
	decisive        []int          // the registers through which earlier events can sway a test
	firsts          uint64         // the variables of the decisive First registers

	blank      []value.Value // the registers before the first event
	transition transition
}

// Compile prepares a definition to run.
func Compile(definition Definition) (*Program, error) {
	p := &Program{Definition: definition, states: []state{end: {variable: noEvent}}}
	p.entry = p.add(Any, p.compile(p.Pattern, end))
	if p.tooLarge() {
		return nil, fmt.Errorf("the pattern has more than %d parts once its repetitions are written out", MaxStates)
	}
	for i := range p.states {
		if s := &p.states[i]; s.variable != noEvent {
			p.close(s, s.next[0], make([]bool, len(p.states)))
		}
	}
	p.sortRegisters()
	p.blank = make([]value.Value, len(p.Registers))
	p.transition = transition{Program: p, reachedBy: make([]uint64, len(p.states)), reached: map[string]struct{}{}}
	return p, nil
}

func (p *Program) tooLarge() bool { return len(p.states) > MaxStates || p.parts > 8*MaxStates }

func (p *Program) add(variable int, next ...int) int {
	p.states = append(p.states, state{variable: variable, next: next})
	return len(p.states) - 1
}

// compile adds the states of a pattern that goes on to next, and gives the first of them.
func (p *Program) compile(pattern *sql.Pattern, next int) int {
	if p.parts++; p.tooLarge() {
		return next
	}
	switch pattern.Kind {
	case sql.Variable:
		if !pattern.Name.Given() {
			return p.add(Any, next)
		}
		return p.add(slices.IndexFunc(p.Variables, func(v Variable) bool { return strings.EqualFold(v.Name, pattern.Name.Text) }), next)
	case sql.Sequence:
		for _, part := range slices.Backward(pattern.Parts) {
			next = p.compile(part, next)
		}
		return next
	case sql.Choice:
		var branches []int
		for _, part := range pattern.Parts {
			branches = append(branches, p.compile(part, next))
		}
		if len(branches) == 1 {
			return branches[0]
		}
		return p.add(noEvent, branches...)
	default:
		return p.repeat(pattern, next)
	}
}

func (p *Program) repeat(pattern *sql.Pattern, next int) int {
	body, first := pattern.Parts[0], next
	if pattern.Max == sql.Unbounded {
		first = p.add(noEvent)
		again := p.compile(body, first)
		p.states[first].next = []int{again, next}
	}
	for n := pattern.Min; n < pattern.Max && !p.tooLarge(); n++ {
		first = p.add(noEvent, p.compile(body, first), next)
	}
	for n := 0; n < pattern.Min && !p.tooLarge(); n++ {
		first = p.compile(body, first)
	}
	return first
}

// close adds to from the states that lie beyond the forks at and after at.
func (p *Program) close(from *state, at int, visited []bool) {
	if visited[at] {
		return
	}
	visited[at] = true
	switch s := &p.states[at]; {
	case at == end:
		from.accepts = true
	case s.variable != noEvent:
		from.follow = append(from.follow, at)
	default:
		for _, next := range s.next {
			p.close(from, next, visited)
		}
	}
}

func (p *Program) sortRegisters() {
	for v := range p.local {
		var reads []int
		if v < len(p.Variables) {
			reads = p.Variables[v].Reads
		}
		p.local[v] = true
		for i, register := range p.Registers {
			own, read := register.Variable == v || register.Variable == Any, slices.Contains(reads, i)
			if own && read {
				p.tested[v] = append(p.tested[v], i)
			} else if own {
				p.carried[v] = append(p.carried[v], i)
			}
			if read && (!own || register.Keep != Last) {
				p.local[v], p.decisive = false, append(p.decisive, i)
				if register.Keep == First {
					p.firsts |= 1 << register.Variable
				}
			}
		}
	}
	slices.Sort(p.decisive)
	p.decisive = slices.Compact(p.decisive)
}
