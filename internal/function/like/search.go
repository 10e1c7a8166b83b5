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
// some 15 ns a byte: an automaton rules out most texts, and starts of texts, that do not match, and the matches of
// recent texts are kept, since many columns have few values.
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
	from, possible := s.automaton.earliestMatch(text)
	if !possible {
		return nil
	}
	if text == "" || len(text) > longestRemembered {
		return s.findFrom(text, from)
	}
	place := &s.recent[maphash.String(recentSeed, text)%remembered]
	if string(place.text) != text {
		place.text, place.match = append(place.text[:0], text...), s.findFrom(text, from)
	}
	return place.match
}

func (s *Searcher) findFrom(text string, from int) []int {
	match := s.FindStringSubmatchIndex(text[from:])
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match
}

// automaton is a deterministic one, built as texts need it. It errs only by saying that a text may match: it takes
// every assertion but the start of the text to hold, and gives up at a byte that is not ASCII or at maxStates.
type automaton struct {
	program *syntax.Prog
	states  [][]uint32             // the instructions that each waits at, in order
	next    [][utf8.RuneSelf]uint8 // by state and byte
	start   uint8
	// looksBack says that the pattern has ^, \b or \B, so a search cannot be given only the end of a text.
	looksBack bool
}

// The states that every automaton has.
const (
	notBuilt = iota
	undecided
	idle // no match is under way
	firstBuilt
)

func newAutomaton(re *regexp.Regexp) *automaton {
	a := &automaton{states: make([][]uint32, firstBuilt), next: make([][utf8.RuneSelf]uint8, firstBuilt), start: undecided}
	if parsed, err := syntax.Parse(re.String(), syntax.Perl); err == nil {
		if a.program, err = syntax.Compile(parsed.Simplify()); err == nil {
			a.start = a.stateOf(nil, true)
			later := a.stateOf(nil, false)
			a.states[idle] = a.states[later]
			a.looksBack = slices.ContainsFunc(a.program.Inst, func(i syntax.Inst) bool {
				return i.Op == syntax.InstEmptyWidth && syntax.EmptyOp(i.Arg)&^(syntax.EmptyEndLine|syntax.EmptyEndText) != 0
			})
		}
	}
	return a
}

// earliestMatch gives a position before which no match starts, and whether there may be one at all.
func (a *automaton) earliestMatch(text string) (from int, possible bool) {
	state := a.start
	for i := 0; i < len(text) && state != undecided; i++ {
		if state == idle {
			// Unlike the steps below, these do not each wait for the one before.
			for stays := &a.next[idle]; i < len(text)-1 && text[i] < utf8.RuneSelf && stays[text[i]] == idle; {
				i++
			}
			if !a.looksBack {
				from = i
			}
		}
		c := text[i]
		if c >= utf8.RuneSelf {
			return from, true
		}
		next := a.next[state][c]
		if next == notBuilt {
			next = a.step(state, rune(c))
			a.next[state][c] = next
		}
		state = next
	}
	return from, state == undecided
}

func (a *automaton) step(state uint8, c rune) uint8 {
	var reached []uint32
	for _, at := range a.states[state] {
		// Each kind of instruction that takes a character lists the ranges that it takes.
		if instruction := &a.program.Inst[at]; instruction.MatchRune(c) {
			reached = append(reached, instruction.Out)
		}
	}
	if reached == nil {
		return idle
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
	for state := firstBuilt; state < len(a.states); state++ {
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
