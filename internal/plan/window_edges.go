package plan

import "slices"

// keepWindowRowsInPlace undoes IncludesStart for steps that read the rows of tumbling or hopping windows.
// Such a row is stamped with the end of [start, end), so it belongs to the interval that ends there.
func (p *Plan) keepWindowRowsInPlace() {
	stampedAtEnd := map[Step]bool{}
	for _, step := range p.Steps {
		sources := step.Base().Sources
		readsEnds := len(sources) > 0 && !slices.ContainsFunc(sources, func(source Step) bool { return !stampedAtEnd[source] })
		stampedAtEnd[step] = readsEnds
		switch step := step.(type) {
		case *Window:
			stampedAtEnd[step] = step.Kind == Hopping || step.Kind == Snapshot && readsEnds
			step.IncludesStart = step.IncludesStart && !readsEnds
		case *Analytic:
			for i := range step.Calls {
				step.Calls[i].IncludesStart = step.Calls[i].IncludesStart && !readsEnds
			}
		}
	}
}
