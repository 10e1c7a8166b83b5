package live

import (
	"fmt"
	"io"

	"tidemark/internal/runner"
)

// printNotices gives each notice in the tasks' latest reports once.
func printNotices(w io.Writer, tasks []TaskState) {
	var notices []string
	for _, task := range tasks {
		if task.Latest != nil {
			notices = runner.MergeNotices(notices, task.Latest.Status.Notices)
		}
	}
	for _, notice := range notices {
		fmt.Fprintf(w, "\nNotice: %s\n", notice)
	}
}
