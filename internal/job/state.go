package job

import (
	"tidemark/internal/disk"
	"tidemark/internal/objectstore"
	"tidemark/internal/value"
)

// State says where a job keeps its state.
type State struct {
	Spill       disk.Options
	Checkpoints *objectstore.Options // where segments go; nil for Redis
	Retain      value.Time           // how long state with no time bound is kept; 0 for ever
}

func readState(n node) State {
	s := n.section()
	defer s.close()
	return State{
		Spill:       disk.Options{Directory: s.get("directory").file(), MaxDisk: parse(s.get("max_disk"), parseMemory)},
		Checkpoints: readStorage(s.get("checkpoints")),
		Retain:      s.get("retain").span(value.Second, maxSpan),
	}
}
