package plan

import (
	"cmp"

	"tidemark/internal/value"
)

// Updates says how an operator's rows can change after they have been given. The zero value says that they cannot.
type Updates struct {
	// Cause continues the sentence "its rows change because ...".
	Cause string
	// Running says that the rows are the present state of something, such as a total, and so are as of their latest
	// change. Otherwise each is the result for its own timestamp, however late it is corrected.
	Running bool
	// Within is how long after its timestamp a result that is not Running can be corrected.
	Within value.Time
}

// Possible reports whether rows can change at all.
func (u Updates) Possible() bool { return u.Cause != "" }

// Updater is an Operator that may retract rows of its own accord.
type Updater interface{ Updates() Updates }

// UpdatesOf combines the updates of an operator and of all that feed it.
func UpdatesOf(op Operator) (all Updates) {
	seen := map[Operator]bool{}
	var visit func(Operator)
	visit = func(op Operator) {
		if seen[op] {
			return
		}
		seen[op] = true
		if updater, ok := op.(Updater); ok {
			own := updater.Updates()
			all = Updates{cmp.Or(all.Cause, own.Cause), all.Running || own.Running, max(all.Within, own.Within)}
		}
		for _, source := range op.Base().Sources {
			visit(source)
		}
	}
	visit(op)
	return all
}

// checkChanges refuses an operator that would take each version of a running row for a new event.
func (b *builder) checkChanges(live []*node) {
	for _, n := range statefulNodes(live) {
		for _, source := range n.sources {
			updates := UpdatesOf(b.lowered(source).op)
			switch op := n.op.(type) {
			case *ranking, unboundedJoin:
			case total:
				if updates.Possible() {
					op.checkRetractable(n, updates)
				}
			default:
				if updates.Running {
					b.text.Refuse(n.span, "%s cannot read rows that change, and these do because %s. "+
						"Only GROUP BY with no window, ROW_NUMBER and joins with no time bound can", n.state.what, updates.Cause)
				}
			}
		}
	}
}
