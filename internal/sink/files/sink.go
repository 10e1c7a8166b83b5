// Package files writes an output's rows as JSON Lines, CSV or Parquet, to a directory or to object storage.
//
// An object cannot be added to, and a reader must not see half a file. So the rows of an open file are staged, as
// pieces in a folder that readers pass over, and the file is made from them when it rolls. Every checkpoint waits until
// the rows so far are staged, with the position after them, and so a file can stay open across any number of
// checkpoints and owners. A file rolls in three steps, any of which can be done again:
//
//  1. Save a state in which the file is closed. That settles which rows it has; see staging.
//  2. Write the file, under a name that comes from the position of its first row.
//  3. Save a state without the file, and delete its pieces.
package files

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

const (
	// heldBytes of rows may wait in memory for the next checkpoint. More are staged at once.
	heldBytes = 4 << 20
	// leastPieceBytes is the size at which a piece is no longer replaced by a longer one.
	leastPieceBytes = 128 << 10
	// maxOpenFiles bounds the state while a backlog runs through many folders.
	maxOpenFiles = 100
)

type fileSink struct {
	options *Options
	layout  layout
	format  fileFormat
	stem    string // starts the name of each file, and is no other task's, output's or run's
	log     *slog.Logger
	now     func() time.Time

	staging staging
	state   *state // nil until claimed
	unsaved bool
	held    int
	files   map[place]*openFile // saves working out a folder for each row

	row    []value.Value
	fields []value.Field
}

// place decides a row's file. Rows that a trimmed log cut short are kept apart, since fixed columns have no room for their mark.
type place struct {
	minute     value.Time
	incomplete bool
}

func (o *Options) newSink(store store, output sink.Output, writer sink.Writer, log *slog.Logger) (*fileSink, error) {
	layout, err := o.layoutOf(output)
	id := fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintf("%q %q %q %d", writer.Run, writer.Task, strings.ToLower(output.Name), writer.Generation)))
	return &fileSink{
		options: o, layout: layout, format: fileFormats[o.Format], stem: "part-" + id + "-", log: log, now: time.Now,
		staging: staging{store: store, folder: runFolder(writer.Run) + id + "/", owner: writer.Owner},
		files:   map[place]*openFile{}, row: make([]value.Value, max(len(layout.Columns), 1)),
	}, err
}

// Write implements sink.Sink. Rows are safe only after Verify, which is soon enough: until then, replay gives them again.
func (s *fileSink) Write(ctx context.Context, results *record.Results, stopAtRejected bool) (rejections []sink.Rejection, err error) {
	if err := s.claim(ctx); err != nil {
		return nil, err
	}
	if results.First > s.state.Position {
		s.log.Warn("this place has no record of the output's earlier rows; if it had another url, look for them there",
			"url", s.staging.store.URL(""), "rows", results.First-s.state.Position)
		s.state.Position = results.First
	}
	for row := range results.Rows.Len() {
		position := results.First + uint64(row)
		held := position < s.state.Position
		if held && stopAtRejected {
			continue // if it was dropped under another policy, it must not block now
		}
		if reason := s.prepare(results, row); reason != "" {
			if rejections = append(rejections, sink.Rejection{Row: row, Reason: reason}); stopAtRejected {
				break
			}
		} else if !held {
			s.add(place{results.Rows.Orders[row].Time / value.Minute, results.Versions[row].Trimmed}, position)
		}
		if !held {
			s.state.Position, s.unsaved = position+1, true
		}
	}
	if s.closeDue() || s.held >= heldBytes {
		err = s.settle(ctx)
	}
	return rejections, err
}

// Verify implements sink.Sink. A task calls it at every checkpoint interval, rows or no rows, so a quiet job's files roll here.
func (s *fileSink) Verify(ctx context.Context) error {
	if err := s.claim(ctx); err != nil {
		return err
	}
	s.closeDue()
	return s.settle(ctx)
}

// Finish implements sink.Finisher.
func (s *fileSink) Finish(ctx context.Context) error {
	if err := s.claim(ctx); err != nil {
		return err
	}
	for _, file := range s.state.Files {
		s.close(file)
	}
	return s.settle(ctx)
}

// Close implements sink.Sink.
func (*fileSink) Close() {}

func (s *fileSink) claim(ctx context.Context) (err error) {
	if s.state != nil {
		return nil
	}
	if s.state, err = s.staging.claim(ctx); err != nil {
		return err
	}
	s.unsaved = true
	for _, file := range s.state.Files {
		if !reflect.DeepEqual(file.Layout, s.layout) {
			s.close(file)
		}
	}
	return nil
}

// prepare puts a row in s.row, or says why it does not fit.
func (s *fileSink) prepare(results *record.Results, row int) (reason string) {
	switch {
	case s.layout.Columns == nil:
		s.fields = results.AppendFields(s.fields[:0], row)
		s.row[0] = value.Record(s.fields)
		return ""
	case results.Names != nil:
		copy(s.row, results.Rows.Row(row))
	default:
		if reason := s.layout.arrange(s.row, results.Rows.Row(row)[0].Fields()); reason != "" {
			return reason
		}
	}
	return s.layout.fit(s.row)
}

func (s *fileSink) add(at place, position uint64) {
	file := s.files[at]
	if file == nil {
		file = s.fileFor(at, position)
		s.files[at] = file
	}
	before := len(file.tail)
	file.tail = s.format.appendRow(file.tail, s.row)
	s.held += len(file.tail) - before
	if file.Size += int64(len(file.tail) - before); file.Size >= s.options.RollSize {
		s.close(file)
	}
}

func (s *fileSink) fileFor(at place, position uint64) *openFile {
	const mark = "-incomplete"
	start, end := path.Join(s.options.folderAt(at.minute*value.Minute), s.stem), "."+s.layout.Format
	if at.incomplete {
		end = mark + end
	}
	for _, file := range slices.Backward(s.state.Files) {
		if rest, ok := strings.CutPrefix(file.Name, start); ok && !file.Closed && strings.Contains(rest, mark) == at.incomplete {
			return file
		}
	}
	file := &openFile{Name: fmt.Sprintf("%s%015d%s", start, position, end), Layout: s.layout, Opened: s.now()}
	s.state.Files = append(s.state.Files, file)
	return file
}

func (s *fileSink) close(file *openFile) {
	if !file.Closed {
		file.Closed, s.unsaved = true, true
		clear(s.files)
	}
}

// closeDue reports whether any file is closed, and so waits to be written.
func (s *fileSink) closeDue() (closed bool) {
	now := s.now()
	for i, file := range s.state.Files {
		if now.Sub(file.Opened).Abs() >= s.options.RollEvery || i < len(s.state.Files)-maxOpenFiles {
			s.close(file)
		}
		closed = closed || file.Closed
	}
	return closed
}

// settle stages every row, and writes the files that are closed.
func (s *fileSink) settle(ctx context.Context) error {
	if err := s.save(ctx); err != nil {
		return err
	}
	for _, file := range slices.Clone(s.state.Files) {
		if file.Closed {
			if err := s.publish(ctx, file); err != nil {
				return err
			}
			s.state.Files, s.unsaved = slices.DeleteFunc(s.state.Files, func(other *openFile) bool { return other == file }), true
		}
	}
	return s.save(ctx)
}

func (s *fileSink) save(ctx context.Context) error {
	if !s.unsaved {
		return nil
	}
	for _, file := range s.state.Files {
		if err := s.stage(ctx, file); err != nil {
			return err
		}
	}
	err := s.staging.save(ctx, s.state)
	s.held, s.unsaved = 0, err != nil
	return err
}

func (s *fileSink) stage(ctx context.Context, file *openFile) error {
	if len(file.tail) == file.staged {
		return nil
	}
	next := piece{s.staging.newName(pieceKind), xxh3.Hash(file.tail)}
	if err := s.staging.store.Put(ctx, s.staging.folder+next.Name, file.tail); err != nil {
		return err
	}
	if file.staged > 0 {
		file.Pieces = file.Pieces[:len(file.Pieces)-1]
	}
	if len(file.tail) >= leastPieceBytes {
		file.tail = nil
	}
	file.Pieces, file.staged = append(file.Pieces, next), len(file.tail)
	return nil
}

// publish makes a file of its pieces. A large one is streamed, which costs a buffer and some requests more.
func (s *fileSink) publish(ctx context.Context, file *openFile) error {
	if file.Size <= heldBytes {
		var content bytes.Buffer
		if err := s.assemble(ctx, file, &content); err != nil {
			return err
		}
		return s.staging.store.Put(ctx, file.Name, content.Bytes())
	}
	from, to := io.Pipe()
	var assembling sync.WaitGroup
	defer assembling.Wait()
	defer from.Close()
	assembling.Go(func() { to.CloseWithError(s.assemble(ctx, file, to)) })
	return s.staging.store.PutFrom(ctx, file.Name, from)
}

func (s *fileSink) assemble(ctx context.Context, file *openFile, to io.Writer) error {
	rows, err := fileFormats[file.Layout.Format].begin(to, file.Layout.Columns)
	if err != nil {
		return err
	}
	for _, piece := range file.Pieces {
		staged, err := s.staging.read(ctx, piece.Name)
		if err != nil {
			return err
		}
		if xxh3.Hash(staged) != piece.Checksum {
			return s.staging.damaged(piece.Name, "is damaged")
		}
		if _, err := rows.Write(staged); err != nil {
			return err
		}
	}
	return rows.Close()
}
