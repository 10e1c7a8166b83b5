package plan

import "slices"

// keepWindowRowsInPlace undoes IncludesStart for operators that read the rows of tumbling or hopping windows.
// Such a row is stamped with the end of [start, end), so it belongs to the interval that ends there.
func (p *Plan) keepWindowRowsInPlace() {
	stampedAtEnd := map[Operator]bool{}
	for _, op := range p.Operators {
		sources := op.Base().Sources
		readsEnds := len(sources) > 0 && !slices.ContainsFunc(sources, func(source Operator) bool { return !stampedAtEnd[source] })
		stampedAtEnd[op] = readsEnds
		switch op := op.(type) {
		case *Window:
			stampedAtEnd[op] = op.Kind == Hopping || op.Kind == Snapshot && readsEnds
			op.IncludesStart = op.IncludesStart && !readsEnds
		case *Analytic:
			for i := range op.Calls {
				op.Calls[i].IncludesStart = op.Calls[i].IncludesStart && !readsEnds
			}
		}
	}
}
