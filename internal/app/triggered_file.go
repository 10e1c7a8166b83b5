package app

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/source"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/source/kafka"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// maxFilePartitions bounds how many times over a file is read.
const maxFilePartitions = 64

// fileLog is a job's topics, with one file in the place of one input's.
//
// Replay needs each partition on demand and from an offset, while filesource.Files gives a file's partitions from the start
// and as they come. So each partition has a reader of its own, which passes over the rest.
type fileLog struct {
	*kafka.Log
	file    filesource.File
	version string
	readers map[int32]*partitionReader
}

type partitionReader struct {
	files *filesource.Files // nil until it is first read
	from  int64
}

func newFileLog(file filesource.File, version string, topics []kafka.Input, log *slog.Logger) *fileLog {
	return &fileLog{Log: kafka.NewLog(topics, log), file: file, version: version, readers: map[int32]*partitionReader{}}
}

func (l *fileLog) versionNow(ctx context.Context) (string, error) {
	if l.file.Store != nil {
		object, err := l.file.Store.Stat(ctx, l.file.Path)
		return trigger.ObjectVersion(object), err
	}
	info, err := os.Stat(l.file.Path)
	if err != nil {
		return "", err
	}
	return trigger.FileVersion(info), nil
}

func (l *fileLog) openFile(ctx context.Context) (*filesource.Files, error) {
	version, err := l.versionNow(ctx)
	if err != nil {
		return nil, err
	}
	if version != l.version {
		return nil, fmt.Errorf("%s has changed since it fired; its new contents get a run of their own", l.file.Path)
	}
	return filesource.OpenFiles([]filesource.File{l.file})
}

// Partitions implements source.Log.
func (l *fileLog) Partitions(ctx context.Context) ([]record.InputPartition, error) {
	files, err := l.openFile(ctx)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	own, err := files.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	others, err := l.Log.Partitions(ctx)
	return append(others, own...), err
}

// Locate implements source.Log.
func (l *fileLog) Locate(ctx context.Context, partition record.InputPartition, from value.Time) (source.Extent, error) {
	if partition.Input == l.file.Input {
		return source.Extent{End: math.MaxInt64}, nil
	}
	return l.Log.Locate(ctx, partition, from)
}

// TrueEnd implements source.Brokers.
func (l *fileLog) TrueEnd(ctx context.Context, partition record.InputPartition) (int64, error) {
	if partition.Input == l.file.Input {
		return 0, nil
	}
	return l.Log.TrueEnd(ctx, partition)
}

// Open implements source.Log.
func (l *fileLog) Open(partition record.InputPartition, offset int64, identity string) {
	if partition.Input == l.file.Input {
		l.readers[partition.Partition] = &partitionReader{from: offset}
	} else {
		l.Log.Open(partition, offset, identity)
	}
}

// Next implements source.Log.
func (l *fileLog) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (chunk *source.Chunk, err error) {
	if len(wanted) == 0 || wanted[0].Input != l.file.Input {
		return l.Log.Next(ctx, wanted, wait)
	}
	if len(l.readers) > maxFilePartitions {
		return nil, fmt.Errorf("%s has over %d values of PartitionId, which is the limit; split it, or rename that field", l.file.Path, maxFilePartitions)
	}
	partition := wanted[0]
	reader := l.readers[partition.Partition]
	if reader.files == nil {
		if reader.files, err = l.openFile(ctx); err != nil {
			return nil, err
		}
	}
	for ctx.Err() == nil {
		if chunk, err = reader.files.Next(ctx, wanted, wait); chunk == nil {
			return nil, err
		}
		// A partition that the file did not announce is served by a reader of its own, once the task has opened it.
		if l.readers[chunk.Partition.Partition] == nil {
			unannounced := &source.Chunk{Partition: chunk.Partition, End: math.MaxInt64}
			release(chunk)
			return unannounced, nil
		}
		if chunk.Partition == partition && (chunk.Last || chunk.Next > reader.from) {
			_, chunk.Events = chunk.Events.Split(reader.from)
			return chunk, nil
		}
		release(chunk)
	}
	return nil, ctx.Err()
}

func release(chunk *source.Chunk) {
	if chunk.Release != nil {
		chunk.Release()
	}
}

// Close implements source.Log.
func (l *fileLog) Close() {
	for _, reader := range l.readers {
		if reader.files != nil {
			reader.files.Close()
		}
	}
	l.Log.Close()
}
