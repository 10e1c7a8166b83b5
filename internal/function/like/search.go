package like

import (
	"hash/maphash"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	// warmUp is how many searches a pattern makes before it is worth the memory of its shortcuts.
	warmUp = 1000
	// Texts up to longestRemembered are remembered with their matches, each in one of so many places.
	longestRemembered, remembered = 64, 64
	maxStates                     = 128
)

// Searcher finds a pattern's first match, for one goroutine. It has two shortcuts round Go's engine, which takes
// some 15 ns a byte: an automaton rules out most texts that do not match, and the matches of recent texts are kept,
// since many columns have few values.
type Searcher struct {
	*regexp.Regexp
	searches  int
	automaton *automaton
	recent    []recentSearch
}

type recentSearch struct {
	text  []byte
	match []int
}

var recentSeed = maphash.MakeSeed()

// Find is FindStringSubmatchIndex. The result must not be changed.
func (s *Searcher) Find(text string) []int {
	if s.searches++; s.searches < warmUp {
		return s.FindStringSubmatchIndex(text)
	}
	if s.automaton == nil {
		s.automaton, s.recent = newAutomaton(s.Regexp), make([]recentSearch, remembered)
	}
	if !s.automaton.mayMatch(text) {
		return nil
	}
	if text == "" || len(text) > longestRemembered {
		return s.FindStringSubmatchIndex(text)
	}
	place := &s.recent[maphash.String(recentSeed, text)%remembered]
	if string(place.text) != text {
		place.text, place.match = append(place.text[:0], text...), s.FindStringSubmatchIndex(text)
	}
	return place.match
}

// automaton is a deterministic one, built as texts need it. It errs only by saying that a text may match: it takes
// every assertion but the start of the text to hold, and gives up at a byte that is not ASCII or at maxStates.
type automaton struct {
	program *syntax.Prog
	states  [][]uint32             // the instructions that each waits at, in order
	next    [][utf8.RuneSelf]uint8 // by state and byte
	start   uint8
}

// The states that stand for no instructions.
const (
	notBuilt = iota
	undecided
)

func newAutomaton(re *regexp.Regexp) *automaton {
	a := &automaton{states: make([][]uint32, undecided+1), next: make([][utf8.RuneSelf]uint8, undecided+1), start: undecided}
	if parsed, err := syntax.Parse(re.String(), syntax.Perl); err == nil {
		if a.program, err = syntax.Compile(parsed.Simplify()); err == nil {
			a.start = a.stateOf(nil, true)
		}
	}
	return a
}

func (a *automaton) mayMatch(text string) bool {
	state := a.start
	for i := 0; i < len(text) && state != undecided; i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			return true
		}
		next := a.next[state][c]
		if next == notBuilt {
			next = a.step(state, rune(c))
			a.next[state][c] = next
		}
		state = next
	}
	return state == undecided
}

func (a *automaton) step(state uint8, c rune) uint8 {
	var reached []uint32
	for _, at := range a.states[state] {
		// Each kind of instruction that takes a character lists the ranges that it takes.
		if instruction := &a.program.Inst[at]; instruction.MatchRune(c) {
			reached = append(reached, instruction.Out)
		}
	}
	return a.stateOf(reached, false)
}

// stateOf follows all that takes no character, from the instructions given and from the pattern's start.
func (a *automaton) stateOf(pending []uint32, atStart bool) uint8 {
	var waiting []uint32
	seen := make([]bool, len(a.program.Inst))
	for pending = append(pending, uint32(a.program.Start)); len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		switch instruction := &a.program.Inst[at]; instruction.Op {
		case syntax.InstMatch:
			return undecided
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, instruction.Out, instruction.Arg)
		case syntax.InstCapture, syntax.InstNop, syntax.InstEmptyWidth:
			if atStart || instruction.Op != syntax.InstEmptyWidth || syntax.EmptyOp(instruction.Arg)&syntax.EmptyBeginText == 0 {
				pending = append(pending, instruction.Out)
			}
		default:
			waiting = append(waiting, at)
		}
	}
	slices.Sort(waiting)
	for state := undecided + 1; state < len(a.states); state++ {
		if slices.Equal(a.states[state], waiting) {
			return uint8(state)
		}
	}
	if len(a.states) == maxStates {
		return undecided
	}
	a.states, a.next = append(a.states, waiting), append(a.next, [utf8.RuneSelf]uint8{})
	return uint8(len(a.states) - 1)
}
