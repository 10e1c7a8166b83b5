package file

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/json"
	"tidemark/internal/objectstore"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// ReadReference reads a file of reference data as records. A file with anything wrong in it gives an error
// that names the line, and no rows: a join to some of the data would look right and be wrong. The store is nil for a local file.
func ReadReference(ctx context.Context, store *objectstore.Store, path string, settings format.Options) ([]value.Value, error) {
	return ReadReferenceWithin(ctx, store, path, settings, math.MaxInt)
}

// ReadReferenceWithin also refuses a file that would need more than so many bytes of memory: for its contents, its
// records and their stored copy.
func ReadReferenceWithin(ctx context.Context, store *objectstore.Store, path string, settings format.Options, memory int) ([]value.Value, error) {
	in, err := openInput(ctx, store, path, settings)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, records, bad, err := readRecords(ctx, in, memory)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", in.name, err)
	case in.options.File == nil && len(bytes.TrimSpace(data)) == 0:
		// A file that is being rewritten is empty at first.
		return nil, fmt.Errorf("%s is empty: for no rows, write [] or a header row alone", in.name)
	case bad != nil && in.isText():
		within, cause := json.Locate(bad.Err)
		return nil, fmt.Errorf("%s:%d: %w", in.name, lineBreaks(data[:min(int(bad.Offset)+within, len(data))])+1, cause)
	case bad != nil:
		return nil, fmt.Errorf("%s: %w", in.place(bad.Offset), bad.Err)
	}
	return records, nil
}

// readRecords gives the contents, the records, which point into them, and the first bad event.
func readRecords(ctx context.Context, in *input, memory int) (data []byte, records []value.Value, bad *record.Message, err error) {
	newReader, err := formats.NewFileReaders(in.options, [][]string{{}})
	if err != nil {
		return nil, nil, nil, err
	}
	if in.options.File == nil {
		if data, err = in.readAll(memory / 3); err != nil {
			return nil, nil, nil, err
		}
	}
	size, decoded := 0, new(format.Memory)
	over := func() bool { return size+2*len(data) > memory }
	keep := func(offset int64, _ []byte, row []value.Value, err error) {
		if over() {
			records, *decoded = nil, format.Memory{} // a reader of text goes on to the end
		} else if err == nil {
			records, size = append(records, row[0]), size+row[0].Size()
		} else if bad == nil {
			bad = &record.Message{Offset: offset, Err: err}
		}
	}
	block := &format.Block{Data: data, Last: in.options.File == nil, Memory: decoded, Emit: keep}
	for reader := newReader(); size <= maxReferenceBytes; {
		if _, err = reader.Read(ctx, block); over() {
			return nil, nil, nil, record.ErrSnapshotMemory
		} else if err != nil || block.Last {
			return data, records, bad, err
		}
	}
	return nil, nil, nil, errReferenceSize
}

func (in *input) readAll(memory int) ([]byte, error) {
	contents, _, err := in.contents(in)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(contents, int64(min(maxReferenceBytes, memory))+1))
	if len(data) > maxReferenceBytes {
		return nil, errReferenceSize
	} else if len(data) > memory {
		return nil, record.ErrSnapshotMemory
	}
	return data, err
}

// maxReferenceBytes bounds the contents of a reference file, all of which are held in memory.
const maxReferenceBytes = 1 << 30

var errReferenceSize = fmt.Errorf("reference data is limited to %d GiB", maxReferenceBytes>>30)
