package job

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"tidemark/internal/value"
)

// The largest tolerances. ASA states one for late arrival only.
const (
	maxLateArrival = 21*value.Day - value.Second
	MaxOutOfOrder  = maxLateArrival
)

// The usual and the largest revise_within.
const (
	DefaultReviseWithin = value.Day
	MaxReviseWithin     = 400 * value.Day
)

const orderingAdvice = `

event_ordering:
  out_of_order: 5s   # how far an event may trail the newest in its partition; every result waits this long
  late_arrival: 1m   # how far it may trail its arrival at Kafka; a quiet partition holds results back this long.
                     # Write none to load history; a window then closes only when later events come
  action: revise     # an event past either limit corrects the results that it belongs to. Or adjust, which moves
                     # it up to the limit, perhaps into a later window; or drop
  revise_within: 24h # how long results can be corrected for, and so how long their state is kept`

// MissingOrdering refuses a query with TIMESTAMP BY in a job that has no tolerances. ASA's defaults quietly
// re-stamp ordinary data, so there are none here.
var MissingOrdering = errors.New( //nolint:staticcheck // reads as a phrase where it is returned
	"the query has TIMESTAMP BY, so the job must say how long to wait for stragglers. Add this to the job file:" + orderingAdvice)

// OrderingText holds the ordering settings as flags or a case file give them.
type OrderingText struct{ OutOfOrder, LateArrival, Action, ReviseWithin string }

// Under revise the tolerances only say how soon a result first appears, so they can safely have defaults.
const revisingOutOfOrder, revisingLateArrival = "5s", "1m"

var errNotRevising = errors.New("applies only with the action revise")

// ParseOrdering reads the ordering settings. It returns nil if all are empty.
func ParseOrdering(text OrderingText) (*Ordering, error) {
	if text == (OrderingText{}) {
		return nil, nil
	}
	action, err := parseAction(text.Action)
	ordering := Ordering{Drop: action == "drop"}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the ordering action: %w", err)
	case action == "revise":
		text.OutOfOrder, text.LateArrival = cmp.Or(text.OutOfOrder, revisingOutOfOrder), cmp.Or(text.LateArrival, revisingLateArrival)
		if ordering.ReviseWithin, err = parseReviseWithin(text.ReviseWithin); err != nil {
			return nil, fmt.Errorf("revise_within: %w", err)
		}
	case text.ReviseWithin != "":
		return nil, fmt.Errorf("revise_within %w", errNotRevising)
	case text.OutOfOrder == "" || text.LateArrival == "":
		return nil, errors.New("give both the out-of-order and the late-arrival tolerance (such as 5s and 1m), or no ordering setting at all")
	}
	if ordering.OutOfOrder, err = parseOutOfOrder(text.OutOfOrder); err != nil {
		return nil, fmt.Errorf("the out-of-order tolerance: %w", err)
	}
	if ordering.LateArrival, err = parseLateArrival(text.LateArrival); err != nil {
		return nil, fmt.Errorf("the late-arrival tolerance: %w", err)
	}
	return &ordering, nil
}

func readOrdering(n node) *Ordering {
	if n.absent() {
		return nil
	}
	s := n.section()
	defer s.close()
	outOfOrder, lateArrival, within := s.get("out_of_order"), s.get("late_arrival"), s.get("revise_within")
	s.get("action").setting.offer(actions...)
	action := parse(s.get("action"), parseAction)
	ordering := &Ordering{Drop: action == "drop"}
	switch {
	case action == "revise":
		outOfOrder, lateArrival = outOfOrder.or(revisingOutOfOrder), lateArrival.or(revisingLateArrival)
		ordering.ReviseWithin = parse(within.or(FormatSpan(DefaultReviseWithin)), parseReviseWithin)
	case !within.absent():
		within.fail("%v", errNotRevising)
	case outOfOrder.absent() || lateArrival.absent():
		n.fail("needs both out_of_order and late_arrival, as in:%s", orderingAdvice)
	}
	ordering.OutOfOrder, ordering.LateArrival = parse(outOfOrder, parseOutOfOrder), parse(lateArrival, parseLateArrival)
	return ordering
}

// Revises is how long late events revise results for, or 0 if they do not. The ordering may be nil.
func (o *Ordering) Revises() value.Time {
	if o == nil {
		return 0
	}
	return o.ReviseWithin
}

func parseReviseWithin(text string) (value.Time, error) {
	if text == "" {
		return DefaultReviseWithin, nil
	}
	return parseSpanIn(text, value.Millisecond, MaxReviseWithin)
}

func parseOutOfOrder(text string) (value.Time, error) { return parseSpanIn(text, 0, MaxOutOfOrder) }

func parseLateArrival(text string) (value.Time, error) {
	if strings.EqualFold(text, "none") || text == "-1" {
		return value.Never, nil
	}
	span, err := parseSpanIn(text, 0, maxLateArrival)
	if err != nil {
		return 0, fmt.Errorf("%w; none means no limit", err)
	}
	return span, nil
}

var actions = []string{"adjust", "drop", "revise"}

func parseAction(text string) (string, error) {
	return choose(cmp.Or(text, "adjust"), actions...)
}
