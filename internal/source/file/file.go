// Package file reads events and reference data from files.
package file

import (
	"tidemark/internal/job"
	"tidemark/internal/source"
)

// The types of files.
type (
	File         = source.File
	Files        = source.Files
	SnapshotFile = source.SnapshotFile
)

// The ways to read them.
var (
	OpenFiles     = source.OpenFiles
	ReadReference = source.ReadReference
)

// ListSnapshots gives the files that match a reference's path, in time order.
func ListSnapshots(path, dateFormat, timeFormat string) ([]SnapshotFile, error) {
	return source.ListSnapshots(job.Reference{Path: path, DateFormat: dateFormat, TimeFormat: timeFormat})
}
