package formats

import (
	"context"

	"tidemark/internal/fields"
	"tidemark/internal/format"
	"tidemark/internal/value"
)

// NewFileSampler gives a function that shows a watch the first events of a file, whole. It is called with
// each block, as a FileReader is, until it reports that it is done.
func NewFileSampler(options format.Options, watch *fields.Watch) func(context.Context, format.Block) (done bool) {
	options.Respelled = nil
	newReader, err := NewFileReaders(options, format.WholeEvent)
	if err != nil {
		return func(context.Context, format.Block) bool { return true }
	}
	reader, events := newReader(), 0
	return func(ctx context.Context, b format.Block) bool {
		b.Memory = new(format.Memory)
		b.Emit = func(_ int64, _ []byte, row []value.Value, err error) {
			if events++; err == nil && events <= format.FirstSamples {
				watch.Learn(row[0])
			}
		}
		_, err := reader.Read(ctx, &b)
		return err != nil || events > 0
	}
}
