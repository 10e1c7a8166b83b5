package operator

import "tidemark/internal/stream/state"

// Archiving is an operator that keeps much state which it seldom reads, and moves that to disk itself. Its Load may
// be called once for each segment.
type Archiving interface {
	Stateful
	// ArchiveTo lets it spill under an account.
	ArchiveTo(*Account)
	// Archived gives the files, each of them a segment with any keys. Save leaves out what they hold.
	Archived() []state.File
	// Recall brings them back to memory.
	Recall()
}
