package file

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/record"
	"tidemark/internal/source"
)

// eventFile hands out the chunks of one file.
type eventFile struct {
	File
	input                        *input
	newReader, newMetadataReader func() format.FileReader // of the query's paths and the metadata; of the metadata alone
	lines                        lineIndex

	listed         chan struct{} // closed once the next four are set
	err            error         // why no more can be read
	partitions     []int32
	usualPartition int32
	blocks         <-chan *block

	ready []*source.Chunk
	ends  map[int32]int64 // for each partition, the offset past its last event so far
	ended bool
}

func openEventFile(ctx context.Context, file File) (*eventFile, error) {
	in, err := openInput(ctx, file.Store, file.Path, file.Format)
	if err != nil {
		return nil, err
	}
	in.options.Respelled = file.Respelled
	f := &eventFile{File: file, input: in, listed: make(chan struct{}), ends: map[int32]int64{}}
	if f.newReader, err = formats.NewFileReaders(in.options, slices.Concat(file.Paths, metadataPaths)); err == nil {
		f.newMetadataReader, err = formats.NewFileReaders(in.options, metadataPaths)
	}
	if err != nil {
		in.Close()
		return nil, f.named(err)
	}
	return f, nil
}

func (f *eventFile) named(err error) error { return fmt.Errorf("%s: %w", f.input.name, err) }

func (f *eventFile) run(ctx context.Context) {
	defer close(f.listed)
	stored, err := f.findPartitions(ctx)
	if err == nil {
		err = f.startReading(ctx, stored)
	}
	if err != nil {
		f.err = f.named(err)
	}
}

func (f *eventFile) newPass(stored io.Reader, reader format.FileReader, width int) (p *pass, plain bool, err error) {
	p = &pass{reader: reader, input: f.Input, width: width, usualPartition: f.usualPartition, live: f.input.pipe}
	if f.input.options.File == nil {
		p.contents, plain, err = f.input.contents(stored)
	}
	return p, plain, err
}

func (f *eventFile) startReading(ctx context.Context, stored io.Reader) error {
	p, plain, err := f.newPass(stored, f.newReader(), f.Width)
	if err != nil {
		return err
	}
	if p.times = f.Times; f.input.isText() {
		p.lines = &f.lines
	}
	if plain && f.input.file != nil {
		f.lines.mutex.Lock()
		f.lines.stored = f.input.file
		f.lines.mutex.Unlock()
	}
	if f.Watch.Looking() {
		p.sample = formats.NewFileSampler(f.input.options, f.Watch)
	}
	f.blocks = p.start(ctx)
	return nil
}

// findPartitions lists the partitions, and gives the stored bytes again from their start.
func (f *eventFile) findPartitions(ctx context.Context) (io.Reader, error) {
	var head bytes.Buffer
	first, err := f.firstEvents(ctx, io.TeeReader(f.input, &head))
	if err != nil {
		return nil, err
	}
	if !first.partitioned {
		f.partitions = []int32{0}
		return io.MultiReader(&head, f.input), nil
	}
	f.usualPartition = first.current.Partition.Partition
	file, stored := f.input.file, io.Reader(f.input)
	if file == nil {
		if file, err = spool(io.MultiReader(&head, f.input)); err != nil {
			return nil, err
		}
		stored = file
		context.AfterFunc(ctx, func() { file.Close() })
	}
	if err := f.listPartitions(ctx, io.NewSectionReader(file, 0, 1<<62)); err != nil {
		return nil, err
	}
	if f.input.file != nil {
		f.input.read.Store(0)
	}
	_, err = file.Seek(0, io.SeekStart)
	return stored, err
}

// firstEvents decodes up to the first block that holds an event. Errors are left for the main pass to meet.
func (f *eventFile) firstEvents(ctx context.Context, stored io.Reader) (*block, error) {
	p, _, err := f.newPass(stored, f.newMetadataReader(), 0)
	if err != nil {
		return nil, err
	}
	for {
		if b := p.next(ctx); len(b.chunks) > 0 || p.ended || p.offset > blockBytes {
			return b, nil
		}
	}
}

func (f *eventFile) listPartitions(ctx context.Context, stored io.Reader) error {
	p, _, err := f.newPass(stored, f.newMetadataReader(), 0)
	if err != nil {
		return err
	}
	found := map[int32]bool{}
	for b := range p.start(ctx) {
		<-b.decoded
		for _, chunk := range b.chunks {
			found[chunk.Partition.Partition] = true
		}
		p.recycle(b)
	}
	f.partitions = slices.Sorted(maps.Keys(found))
	return ctx.Err()
}

func (f *eventFile) finished() bool { return f.ended && len(f.ready) == 0 }

func (f *eventFile) next(ctx context.Context, wait time.Duration) (*source.Chunk, error) {
	if len(f.ready) == 0 {
		if err := f.await(ctx, wait); err != nil || len(f.ready) == 0 {
			return nil, err
		}
	}
	chunk := f.ready[0]
	f.ready = f.ready[1:]
	return chunk, nil
}

// await makes more chunks ready, unless the wait ends first.
func (f *eventFile) await(ctx context.Context, wait time.Duration) error {
	waiting, stop := context.WithTimeout(ctx, wait)
	defer stop()
	if _, _, arrived := receive(waiting, f.listed); !arrived {
		return ctx.Err()
	}
	for f.err == nil && len(f.ready) == 0 {
		b, open, arrived := receive(waiting, f.blocks)
		switch {
		case !arrived:
			return ctx.Err()
		case !open:
			f.endPartitions()
		default:
			f.accept(b)
		}
	}
	if len(f.ready) > 0 {
		return nil
	}
	return f.err
}

// receive prefers what has arrived to a context that has ended.
func receive[T any](ctx context.Context, from <-chan T) (item T, open, arrived bool) {
	select {
	case item, open = <-from:
		return item, open, true
	default:
	}
	select {
	case item, open = <-from:
		return item, open, true
	case <-ctx.Done():
		return item, false, false
	}
}

func (f *eventFile) accept(b *block) {
	<-b.decoded
	if b.err != nil {
		f.err = f.named(b.err)
	}
	f.ready = b.chunks
	for _, chunk := range b.chunks {
		// A partition that was not announced is opened before any event of its block is read, as it may precede them.
		if _, heard := f.ends[chunk.Partition.Partition]; !heard && !slices.Contains(f.partitions, chunk.Partition.Partition) {
			opening := &source.Chunk{Partition: chunk.Partition, Events: record.Events{Width: f.Width}, End: chunk.End}
			f.ready = slices.Concat([]*source.Chunk{opening}, f.ready)
		}
		f.ends[chunk.Partition.Partition] = chunk.Next
		f.Watch.Observe(&chunk.Events)
	}
	if b.unreleased.Store(int32(len(b.chunks))); len(b.chunks) == 0 {
		b.pass.recycle(b)
	}
}

func (f *eventFile) endPartitions() {
	f.ended, f.ready = true, nil
	partitions := slices.Concat(f.partitions, slices.Collect(maps.Keys(f.ends)))
	slices.Sort(partitions)
	for _, partition := range slices.Compact(partitions) {
		f.ready = append(f.ready, &source.Chunk{
			Partition: record.InputPartition{Input: f.Input, Partition: partition}, Events: record.Events{Width: f.Width},
			Next: f.ends[partition], End: f.ends[partition], Last: true,
		})
	}
}

func (f *eventFile) position(offset int64) string {
	if line, known := f.lines.lineOf(offset); known {
		return fmt.Sprintf("%s:%d", f.input.name, line)
	}
	return f.input.place(offset)
}
