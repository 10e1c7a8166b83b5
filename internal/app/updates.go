package app

import (
	"fmt"

	"tidemark/internal/job"
	"tidemark/internal/plan"
)

// checkUpdates refuses an output that could not follow the changes to its rows.
func checkUpdates(updates plan.Updates, settings job.Output) error {
	switch {
	case !updates.Possible():
		return nil
	case !settings.Sink().Traits().TakesUpdates:
		return fmt.Errorf("its rows change because %s, and this output can only add rows. "+
			"Write to Redis as a hash, json or sorted_set, or to a topic with a key", updates.Cause)
	case settings.Provisional > 0:
		return fmt.Errorf("provisional results are not possible, as its rows change because %s", updates.Cause)
	}
	return nil
}
