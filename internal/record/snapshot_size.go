package record

import "errors"

// ErrSnapshotMemory refuses reference data while it is read, before it can take the process past its limit.
var ErrSnapshotMemory = errors.New("its rows do not fit in `memory`, and only a table from a topic can spill to disk. " +
	"Raise `memory`, or remove the rows and columns that the query does not need")
