package app

import (
	"fmt"
	"io"

	"tidemark/internal/task"
)

// printNotices gives each notice in the tasks' latest reports once.
func printNotices(w io.Writer, tasks []TaskState) {
	var notices []string
	for _, state := range tasks {
		if state.Latest != nil {
			notices = task.MergeNotices(notices, state.Latest.Status.Notices)
		}
	}
	for _, notice := range notices {
		fmt.Fprintf(w, "\nNotice: %s\n", notice)
	}
}
