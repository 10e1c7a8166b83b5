package task

import (
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// recentRows is how many of an output's rows a status keeps.
const recentRows = 24

// WrittenRow is a row that an output has taken, for display.
type WrittenRow struct {
	JSON      string
	Finality  record.Finality
	Time      value.Time // the row's own, if it is complete
	WrittenAt time.Time
}

// note counts a write, and keeps its last rows.
func (o *OutputStatus) note(results *record.Results, rejected []sink.Rejection) {
	rows, now := results.Rows.Len(), time.Now()
	o.Written += uint64(rows - len(rejected))
	written := make([]WrittenRow, 0, min(rows, recentRows))
	for row := max(rows-recentRows, 0); row < rows; row++ {
		if !slices.ContainsFunc(rejected, func(r sink.Rejection) bool { return r.Row == row }) {
			version := results.Versions[row]
			finality := version.Finality
			if version.Deleted {
				finality = record.Retracted
			}
			written = append(written, WrittenRow{string(rowJSON(results, row)), finality, version.AsOf, now})
		}
	}
	o.Recent = lastRows(slices.Concat(o.Recent, written))
}

// mergeRecent gives the latest rows of two tasks, and changes neither list.
func mergeRecent(a, b []WrittenRow) []WrittenRow {
	rows := slices.Concat(a, b)
	slices.SortStableFunc(rows, func(a, b WrittenRow) int { return a.WrittenAt.Compare(b.WrittenAt) })
	return lastRows(rows)
}

func lastRows(rows []WrittenRow) []WrittenRow { return rows[max(len(rows)-recentRows, 0):] }
