package source

import (
	"tidemark/internal/format"
	"tidemark/internal/job"
)

// FormatOptions converts a job's format settings for the format package.
func FormatOptions(settings job.Format) format.Options {
	return settings
}
