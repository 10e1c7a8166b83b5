package task

import (
	"context"
	"encoding/json"

	"tidemark/internal/checkpoint"
	"tidemark/internal/value"
)

// Generation gives the generation of a run whose task has restored under this release.
func Generation(ctx context.Context, store checkpoint.Store) (value.Time, error) {
	stored, err := store.RunMetadata(ctx)
	if err != nil {
		return 0, err
	}
	var metadata runMetadata
	err = json.Unmarshal(stored.Bytes, &metadata)
	return metadata.Generation, damaged(err)
}
