package app

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
)

// checkWhenEmpty refuses a when_empty that could not reach the group's last row, and warns of an output that needs one.
func (p *Prepared) checkWhenEmpty(output *plan.Output) error {
	settings := p.Job.Outputs[output.Alias]
	traits := settings.Sink().Traits()
	varying := slices.IndexFunc(traits.RowID, func(column string) bool { return !nocase.Contains(output.GroupColumns, column) })
	switch {
	case output.Deletes() && !traits.TakesUpdates:
		return errors.New("when_empty: delete needs a Redis hash, json or sorted_set, or a topic with a key; this output can take when_empty: zero")
	case output.WhenEmpty != "" && varying >= 0:
		return fmt.Errorf("when_empty needs one row for each group, but rows are named by %s, which changes from window to window; "+
			"name them by GROUP BY keys alone", traits.RowID[varying])
	case output.WhenEmpty == "" && varying < 0 && len(traits.RowID) > 0 && settings.Redis != nil && traits.TakesUpdates && !plan.UpdatesOf(output).Running:
		if settings.Redis.TTL == 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("output %s: a key whose events stop keeps its last window's values for ever; "+
				"set when_empty: delete or zero on the output, or a ttl", output.Alias))
		}
	}
	return nil
}
