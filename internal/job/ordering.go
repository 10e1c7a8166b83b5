package job

import (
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

const orderingAdvice = `

event_ordering:
  out_of_order: 5s   # how far an event may trail the newest in its partition; every result waits this long
  late_arrival: 1m   # how far it may trail its arrival at Kafka; a quiet partition holds results back this long.
                     # Write none to load history; a window then closes only when later events come
  action: adjust     # an event past either limit is moved up to it, perhaps into a later window; or drop`

// MissingOrdering refuses a query with TIMESTAMP BY in a job that has no tolerances. ASA's defaults quietly
// re-stamp ordinary data, so there are none here.
var MissingOrdering = errors.New( //nolint:staticcheck // reads as a phrase where it is returned
	"the query has TIMESTAMP BY, so the job must say how long to wait for stragglers. Add this to the job file:" + orderingAdvice)

// ParseOrdering reads the ordering settings from flags or a case file. It returns nil if all are empty.
func ParseOrdering(outOfOrder, lateArrival, action string) (*Ordering, error) {
	if outOfOrder+lateArrival+action == "" {
		return nil, nil
	}
	if outOfOrder == "" || lateArrival == "" {
		return nil, errors.New("give both the out-of-order and the late-arrival tolerance (such as 5s and 1m), or no ordering setting at all")
	}
	var ordering Ordering
	var err error
	if ordering.OutOfOrder, err = parseOutOfOrder(outOfOrder); err != nil {
		return nil, fmt.Errorf("the out-of-order tolerance: %w", err)
	}
	if ordering.LateArrival, err = parseLateArrival(lateArrival); err != nil {
		return nil, fmt.Errorf("the late-arrival tolerance: %w", err)
	}
	if ordering.Drop, err = parseAction(action); err != nil {
		return nil, fmt.Errorf("the ordering action: %w", err)
	}
	return &ordering, nil
}

func readOrdering(n node) *Ordering {
	if n.absent() {
		return nil
	}
	s := n.section()
	defer s.close()
	outOfOrder, lateArrival := s.get("out_of_order"), s.get("late_arrival")
	if outOfOrder.absent() || lateArrival.absent() {
		n.fail("needs both out_of_order and late_arrival, as in:%s", orderingAdvice)
	}
	return &Ordering{
		OutOfOrder:  parse(outOfOrder, parseOutOfOrder),
		LateArrival: parse(lateArrival, parseLateArrival),
		Drop:        parse(s.get("action"), parseAction),
	}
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

func parseAction(text string) (drop bool, err error) {
	if text == "" {
		return false, nil
	}
	action, err := choose(text, "adjust", "drop")
	return action == "drop", err
}
