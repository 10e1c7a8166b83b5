package job

import "tidemark/internal/objectstore"

// State says where a job keeps its state.
type State struct {
	Checkpoints *objectstore.Options // where segments go; nil for Redis
}

func readState(n node) State {
	s := n.section()
	defer s.close()
	return State{
		Checkpoints: readStorage(s.get("checkpoints")),
	}
}
