package task

import (
	"context"
	"slices"

	"tidemark/internal/stream/state"
)

// retrying makes the segments that are still in the store wait out an outage when they are read. A read that
// fails for good is an interruption, so that it is not taken for a fault in the bytes.
func (t *task) retrying(segments []state.Segment) []state.Segment {
	segments = slices.Clone(segments)
	for i := range segments {
		if source := segments[i].Source; source != nil {
			segments[i].Source = retriedSource{source, t}
		}
	}
	return segments
}

type retriedSource struct {
	state.Source
	task *task
}

func (s retriedSource) Read() (data []byte, err error) {
	if s.task.running.Err() != nil {
		interruptOn(errStopped)
	}
	interruptOn(s.task.retry("reading the checkpoint", func(context.Context) error {
		data, err = s.Source.Read()
		return err
	}))
	return data, nil
}
