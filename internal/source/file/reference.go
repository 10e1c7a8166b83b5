package file

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/json"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// ReadReference reads a file of reference data as records. A file with anything wrong in it gives an error
// that names the line, and no rows: a join to some of the data would look right and be wrong.
func ReadReference(path string, settings format.Options) ([]value.Value, error) {
	in, err := openInput(path, settings)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, records, bad, err := readRecords(in)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", in.name, err)
	case len(bytes.TrimSpace(data)) == 0:
		// A file that is being rewritten is empty at first.
		return nil, fmt.Errorf("%s is empty: for no rows, write [] or a header row alone", in.name)
	case bad != nil && in.isText():
		within, cause := json.Locate(bad.Err)
		return nil, fmt.Errorf("%s:%d: %w", in.name, lineBreaks(data[:min(int(bad.Offset)+within, len(data))])+1, cause)
	case bad != nil:
		return nil, fmt.Errorf("%s, byte %d: %w", in.name, bad.Offset+1, bad.Err)
	}
	return records, nil
}

// readRecords gives the contents, the records, which point into them, and the first bad event.
func readRecords(in *input) (data []byte, records []value.Value, bad *record.Message, err error) {
	newReader, err := formats.NewFileReaders(in.options, [][]string{{}})
	if err != nil {
		return nil, nil, nil, err
	}
	contents, _, err := in.contents(in)
	if err != nil {
		return nil, nil, nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(contents, maxReferenceBytes+1)); err != nil {
		return nil, nil, nil, err
	}
	if len(data) > maxReferenceBytes {
		return nil, nil, nil, fmt.Errorf("reference data is limited to %d GiB", maxReferenceBytes>>30)
	}
	keep := func(offset int64, _ []byte, row []value.Value, err error) {
		if err == nil {
			records = append(records, row[0])
		} else if bad == nil {
			bad = &record.Message{Offset: offset, Err: err}
		}
	}
	_, err = newReader().Read(context.Background(), &format.Block{Data: data, Last: true, Memory: new(format.Memory), Emit: keep})
	return data, records, bad, err
}

// maxReferenceBytes bounds the contents of a reference file, all of which are held in memory.
const maxReferenceBytes = 1 << 30
