// Package stdout writes rows as lines of JSON, to standard output or any other writer.
package stdout

import (
	"context"
	"fmt"
	"io"
	"sync"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

const linesBuffer = 256 << 10

// linesLock keeps the lines of sinks that share a writer whole.
var linesLock sync.Mutex

type lines struct {
	w      io.Writer
	buffer []byte
	fields []value.Field
}

// New gives a sink that writes each row as a line of JSON. Several may share w. It cannot tell a replay,
// and a failed write is permanent, as part of a line may have gone out.
func New(w io.Writer) sink.Sink { return &lines{w: w} }

func (l *lines) Write(_ context.Context, results *record.Results, _ bool) ([]sink.Rejection, error) {
	for row := range results.Rows.Len() {
		l.fields = results.AppendFields(l.fields[:0], row)
		l.buffer = append(value.AppendJSON(l.buffer, value.Record(l.fields)), '\n')
		if len(l.buffer) >= linesBuffer || row == results.Rows.Len()-1 {
			if err := l.flush(); err != nil {
				return nil, retry.Permanent(fmt.Errorf("writing results: %w", err))
			}
		}
	}
	return nil, nil
}

func (l *lines) flush() error {
	linesLock.Lock()
	defer linesLock.Unlock()
	_, err := l.w.Write(l.buffer)
	l.buffer = l.buffer[:0]
	return err
}

func (*lines) Verify(context.Context) error { return nil }

func (*lines) Close() {}
