package app

import (
	"fmt"

	"tidemark/internal/job"
	"tidemark/internal/plan"
)

// checkUpdates refuses an output that could not follow the changes to its rows.
func (p *Prepared) checkUpdates(output *plan.Output, settings job.Output) error {
	updates, traits := plan.UpdatesOf(output), settings.Sink().Traits()
	if err := p.checkRevising(output, traits); err != nil {
		return err
	}
	switch {
	case !updates.Possible():
		return nil
	case !traits.TakesUpdates:
		return fmt.Errorf("its rows change because %s, and this output can only add rows. "+
			"Write to Redis as a hash, json or sorted_set, or to a topic with a key", updates.Cause)
	case settings.Provisional > 0 && updates.Running:
		return fmt.Errorf("provisional results are not possible, as its rows change because %s", updates.Cause)
	}
	switch lacking := output.Lacks(traits.RowID); {
	case lacking == "":
	case traits.Appends:
		return fmt.Errorf("its rows change because %s, so its key must identify a row. Add a column for %s to the key, which may be a list",
			updates.Cause, lacking)
	case updates.Running:
		p.Warnings = append(p.Warnings, fmt.Sprintf(
			"output %s: its id has no column for %s, so rows that differ only in that replace and delete each other", output.Alias, lacking))
	}
	return nil
}
