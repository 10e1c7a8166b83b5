package file

import (
	"context"
	"fmt"
	"math"
	"time"

	"tidemark/internal/fields"
	"tidemark/internal/format"
	"tidemark/internal/objectstore"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// File is the events of one input.
type File struct {
	Store  *objectstore.Store // nil for a local file
	Path   string             // the name in Store, if there is one; "-" is standard input
	Input  int                // the plan's number for the input
	Format format.Options     // with no Name, the extension decides: .csv, .tsv, .avro, .parquet or else JSON, before any .gz
	Paths  [][]string         // what to read of each event, as for formats.New
	Width  int                // of the rows; at least len(Paths)

	// Times lists the columns whose text becomes a datetime if it spells one. That is work for all cores, which the engine
	// would otherwise do alone.
	Times     []int
	Respelled []string      // as in format.Options
	Watch     *fields.Watch // optional
}

// Files is a Log over files. Each event is one message, whose offset is its byte position, and whose
// EventEnqueuedUtcTime and PartitionId fields, where present, are its arrival time and partition.
type Files struct {
	files []*eventFile
	stop  context.CancelFunc
}

var _ source.Log = (*Files)(nil)

// OpenFiles starts reading the files, each a bounded distance ahead of Next.
func OpenFiles(files []File) (*Files, error) {
	ctx, stop := context.WithCancel(context.Background())
	all := &Files{stop: stop}
	for _, file := range files {
		if err := all.add(ctx, file); err != nil {
			all.Close()
			return nil, err
		}
	}
	for _, file := range all.files {
		go file.run(ctx)
	}
	return all, nil
}

func (f *Files) add(ctx context.Context, file File) error {
	for _, other := range f.files {
		if other.Input == file.Input {
			return fmt.Errorf("%s and %s are given for the same input: join them into one file", other.Path, file.Path)
		}
		if other.Path == standardInput && file.Path == standardInput {
			return fmt.Errorf("standard input (%q) can feed only one input", standardInput)
		}
	}
	opened, err := openEventFile(ctx, file)
	if err == nil {
		f.files = append(f.files, opened)
	}
	return err
}

// Partitions lists the partitions of every file. It reads a whole file for that if its first events have a PartitionId.
func (f *Files) Partitions(ctx context.Context) ([]record.InputPartition, error) {
	var partitions []record.InputPartition
	for _, file := range f.files {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-file.listed:
		}
		if file.err != nil {
			return nil, file.err
		}
		for _, partition := range file.partitions {
			partitions = append(partitions, record.InputPartition{Input: file.Input, Partition: partition})
		}
	}
	return partitions, nil
}

// Locate describes a partition, whose end is not known until its Last chunk.
func (*Files) Locate(context.Context, record.InputPartition, value.Time) (source.Extent, error) {
	return source.Extent{End: math.MaxInt64}, nil
}

// Open does nothing: files are read once, from the start.
func (*Files) Open(record.InputPartition, int64, string) {}

// Next gives the next chunk of the file of the first wanted partition, or of any file once those have ended.
func (f *Files) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	for _, partition := range wanted {
		if file := f.of(partition.Input); file != nil && !file.finished() {
			return file.next(ctx, wait)
		}
	}
	for _, file := range f.files {
		if !file.finished() {
			return file.next(ctx, wait)
		}
	}
	return nil, retry.Sleep(ctx, wait)
}

func (f *Files) of(input int) *eventFile {
	for _, file := range f.files {
		if file.Input == input {
			return file
		}
	}
	return nil
}

// Progress gives how many stored bytes have been read, and how many there are, or 0 if a file is a pipe.
// Any goroutine may call it.
func (f *Files) Progress() (read, total int64) {
	known := true
	for _, file := range f.files {
		read, total = read+file.input.read.Load(), total+file.input.size
		known = known && file.input.file != nil
	}
	if !known {
		return read, 0
	}
	return min(read, total), total
}

// Position names an event's place for a message, as "path:line". It gives the byte instead for a binary format,
// and for a pipe or compressed file once the event's chunk has been released. Any goroutine may call it.
func (f *Files) Position(input int, offset int64) string {
	file := f.of(input)
	if file == nil {
		return fmt.Sprintf("byte %d", offset+1)
	}
	return file.position(offset)
}

// Close stops all reading.
func (f *Files) Close() {
	f.stop()
	for _, file := range f.files {
		file.input.Close()
	}
}
