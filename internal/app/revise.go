package app

import (
	"errors"
	"fmt"

	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
)

// checkRevising refuses an output that would not end as the batch answer when late events revise.
func (p *Prepared) checkRevising(output *plan.Output, traits sink.Traits) error {
	switch {
	case p.options.ReviseWithin == 0 || !plan.TakesLateEvents(output):
		return nil
	case !traits.TakesUpdates:
		return errors.New("late events revise results, and this output can only append rows. " +
			"Write to Redis as a hash, json or sorted_set, or to a topic with a key; or use the action adjust or drop")
	case traits.Appends || !plan.CanDelete(output, traits.RowID):
		return nil
	}
	// Under id: [device], deleting the result for 10:02 would not bring back the one for 10:01 that it had replaced.
	if lacking := output.Lacks(traits.RowID); lacking != "" {
		return fmt.Errorf("late events revise results and can withdraw some of these, so each needs a document of its own. Add a column for %s to the id", lacking)
	}
	return nil
}

// CanRevise reports whether a job would be accepted if its late events revised.
func CanRevise(j *job.Job) bool {
	trial := *j
	trial.Ordering = &job.Ordering{ReviseWithin: job.DefaultReviseWithin}
	_, err := Prepare(&trial)
	return err == nil
}
