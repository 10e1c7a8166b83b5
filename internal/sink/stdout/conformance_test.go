package stdout

import (
	"bytes"
	"io"
	"testing"

	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
)

// failingBuffer can take a write and still report a failure.
type failingBuffer struct {
	bytes.Buffer
	nextError error
}

func (b *failingBuffer) Write(p []byte) (n int, err error) {
	n, _ = b.Buffer.Write(p)
	err, b.nextError = b.nextError, nil
	return n, err
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Harness {
		out := new(failingBuffer)
		return sinktest.Harness{
			Appends: true, AtLeastOnce: true,
			Open:      func(sink.Writer) sink.Sink { return New(out) },
			LoseReply: func() { out.nextError = io.ErrClosedPipe },
			Read: func() (numbers []int64) {
				for line := range bytes.Lines(out.Bytes()) {
					numbers = append(numbers, sinktest.NumberIn(t, line))
				}
				return numbers
			},
		}
	})
}
