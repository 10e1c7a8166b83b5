// Package savepoint is the file that holds a full copy of a job's state:
//
//	"tidemark savepoint 1\n" | a Zstandard stream, with its checksum, of entries in encoding/gob
//
// The first entry has the Header and the last is the end. Gob matches fields by name, so the names of the fields
// below are a stored format. The checksum comes last: read a file through before you act on any of it.
package savepoint

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	signature = "tidemark savepoint "
	firstLine = signature + "1\n"
	window    = 4 << 20
)

// ErrNotSavepoint refuses a file of some other kind.
var ErrNotSavepoint = errors.New("it is not a savepoint")

// Entry is one part of a savepoint. One of its fields is set.
type Entry struct {
	Header  *Header
	Trigger *Trigger
	Run     *Run
	// These belong to the Run before them.
	Reference *Reference
	Segment   *Segment // of the next Task
	Task      *Task
	Fragments *Fragments // after all the Tasks of a Run
	KeyKinds  map[string][]byte

	End bool
}

// Header says whose state it is.
type Header struct {
	Job          string
	At           time.Time
	Format       int // of the run metadata, segments and journals
	Query        string
	Topics       map[string][16]byte // the id of each input's topic; zero if the broker gives none
	Destinations []string
}

// Trigger is a trigger's history.
type Trigger struct {
	Name, State string
	Files       map[string]string
}

// Run is the live run, or an unfinished one of a trigger.
type Run struct {
	Suffix    string // what follows the job's name in the run's
	Metadata  []byte
	Positions map[string]map[string]string // of Redis streams, by hash tag and writer
}

// Reference is a snapshot of reference data.
type Reference struct {
	Digest string
	Bytes  []byte
}

// Segment is a part of a task's state.
type Segment struct {
	Operator              uint64
	FirstGroup, LastGroup uint8
	Bytes                 []byte
}

// Task is the rest of what a task has stored.
type Task struct {
	Name    string
	Journal [][]byte
	Head    uint64
	Starts  []Start
	// FragmentsEnd is, for a receiver, where its partition of the internal topic ended when it was read.
	FragmentsEnd int64
}

// Fragments are the next records of a partition of the internal topic, from the Start of the Task that reads it.
type Fragments struct {
	Partition int32
	Records   [][]byte
}

// Start is where a restored task begins to read a partition.
type Start struct {
	Input     int
	Topic     int32 // as in record.InputPartition
	Partition int32
	Offset    int64
	Identity  string
}

// Write writes the entries that fill adds.
func Write(w io.Writer, header Header, fill func(add func(Entry) error) error) error {
	if _, err := io.WriteString(w, firstLine); err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	encoder := gob.NewEncoder(compressed)
	add := func(e Entry) error { return encoder.Encode(e) }
	if err := add(Entry{Header: &header}); err != nil {
		return err
	}
	if err := fill(add); err != nil {
		return err
	}
	if err := add(Entry{End: true}); err != nil {
		return err
	}
	return compressed.Close()
}

// Read gives each entry but the last to use, in an order that Write could have given.
func Read(r io.Reader, use func(Entry) error) error {
	from := &source{Reader: r}
	buffered := bufio.NewReader(from)
	line, _ := buffered.ReadSlice('\n')
	switch line := string(line); {
	case line == firstLine:
	case strings.HasPrefix(firstLine, line):
		return from.explain(io.ErrUnexpectedEOF)
	case strings.HasPrefix(line, signature):
		return errors.New("it is damaged, or in a newer format than this release reads")
	default:
		return ErrNotSavepoint
	}
	plain, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(window), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	decoder := gob.NewDecoder(plain)
	var order order
	for {
		var e Entry
		switch err := decoder.Decode(&e); {
		case order.ended && err == io.EOF: //nolint:errorlint // gob gives it as it is
			return nil
		case err != nil:
			return from.explain(err)
		case !order.allows(e):
			return errors.New("it is damaged: its parts are out of order")
		case !e.End:
			if err := use(e); err != nil {
				return err
			}
		}
	}
}

// source tells a file that cannot be read from one that is damaged.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

func (s *source) explain(err error) error {
	switch {
	case s.err != nil:
		return s.err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("it is cut off")
	}
	return fmt.Errorf("it is damaged: %.100q", err.Error())
}

// order knows what has been read so far.
type order struct{ begun, inRun, afterTask, ended bool }

func (o *order) allows(e Entry) bool {
	ofRun := e.Reference != nil || e.Segment != nil || e.Task != nil || e.KeyKinds != nil
	allowed := !o.ended && o.begun == (e.Header == nil) && (o.inRun || !ofRun) && (o.afterTask || e.Fragments == nil) &&
		(e.Task == nil || uint64(len(e.Task.Journal)) <= e.Task.Head)
	*o = order{begun: true, inRun: o.inRun || e.Run != nil, afterTask: e.Task != nil || e.Fragments != nil, ended: e.End}
	return allowed
}
