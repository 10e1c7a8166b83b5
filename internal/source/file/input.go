package file

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/objectstore"
)

const standardInput = "-"

// input is a file, a pipe or an object, and the settings for reading it.
type input struct {
	io.ReadCloser
	file    *os.File // nil unless it is a regular file
	name    string
	options format.Options
	pipe    bool
	size    int64
	read    atomic.Int64 // stored bytes, in the current pass
}

// openInput opens an object of the store or, if that is nil, a local path.
func openInput(ctx context.Context, store *objectstore.Store, path string, settings format.Options) (in *input, err error) {
	in = &input{name: path, options: byExtension(path, settings)}
	if store == nil {
		err = in.openLocal()
	} else {
		in.name = store.URL(path)
		in.ReadCloser, err = store.Reader(ctx, path)
	}
	if err != nil || !formats.Seeks(in.options.Name) {
		return in, err
	}
	if in.file == nil || in.options.Compression != "" {
		if err := in.makeRegular(); err != nil {
			return nil, fmt.Errorf("%s: %w", in.name, err)
		}
	}
	in.options.File = io.NewSectionReader(in, 0, in.size)
	return in, nil
}

func (in *input) openLocal() (err error) {
	file := os.Stdin
	if in.name == standardInput {
		in.name = "standard input"
	} else if file, err = os.Open(in.name); err != nil {
		return err
	}
	return in.use(file)
}

func (in *input) use(file *os.File) error {
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory, not a file", in.name)
	}
	if err != nil {
		file.Close()
		return err
	}
	if in.ReadCloser, in.pipe, in.size = file, !info.Mode().IsRegular(), info.Size(); !in.pipe {
		in.file = file
	}
	return nil
}

// makeRegular replaces the input by a temporary file of its contents.
func (in *input) makeRegular() error {
	original := in.ReadCloser
	defer original.Close()
	contents, _, err := in.contents(original)
	if err != nil {
		return err
	}
	copied, err := spool(contents)
	if err != nil {
		return err
	}
	in.options.Compression = ""
	return in.use(copied)
}

func byExtension(path string, options format.Options) format.Options {
	name, compressed := strings.CutSuffix(strings.ToLower(path), ".gz")
	if filepath.Ext(name) == ".avro" && options.Name != "avro" && options.Name != "" {
		// The settings can only be meant for the messages inside a file of Event Hubs Capture.
		bodies := options
		options = format.Options{Name: "avro", Bodies: &bodies, Respelled: options.Respelled}
	}
	if own := formats.ByExtension(filepath.Ext(name)); formats.Seeks(own) {
		options = format.Options{Name: own, Respelled: options.Respelled} // the settings can only be meant for a topic
	}
	if compressed {
		options.Compression = "gzip"
	}
	if options.Name == "" {
		options.Name = formats.ByExtension(filepath.Ext(name))
	}
	return options
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.ReadCloser.Read(p)
	in.read.Add(int64(n))
	return n, err
}

func (in *input) ReadAt(p []byte, offset int64) (int, error) {
	n, err := in.file.ReadAt(p, offset)
	in.read.Add(int64(n))
	return n, err
}

// place names an event that has no line.
func (in *input) place(offset int64) string {
	if in.options.File != nil {
		return fmt.Sprintf("%s, row %d", in.name, offset+1)
	}
	return fmt.Sprintf("%s, byte %d", in.name, offset+1)
}

func (in *input) isText() bool { return !formats.IsBinary(in.options.Name) }

// contents undoes the compression and any UTF-16 encoding of the stored bytes. Plain says that there was neither.
func (in *input) contents(stored io.Reader) (contents io.Reader, plain bool, err error) {
	if in.options.Compression != "" {
		if stored, err = format.Decompress(in.options.Compression, stored); err != nil {
			return nil, false, err
		}
	}
	// Reads as large as ours bypass the buffer. The transformer would copy UTF-8 twice, so only UTF-16 gets it.
	buffered := bufio.NewReader(stored)
	if first, err := buffered.Peek(1); err != nil && err != io.EOF {
		return nil, false, err
	} else if err == nil && first[0] >= 0xFE && in.isText() {
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), false, nil
	}
	if head, _ := buffered.Peek(buffered.Buffered()); in.isText() {
		if err := formats.CheckTextFile(head); err != nil {
			return nil, false, err
		}
	}
	return buffered, in.options.Compression == "", nil
}

// spool copies what can be read only once to a temporary file, which vanishes when it is closed.
func spool(contents io.Reader) (*os.File, error) {
	copied, err := os.CreateTemp("", "tidemark-input-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(copied.Name()); err == nil {
		_, err = io.Copy(copied, contents)
	}
	if err != nil {
		copied.Close()
		return nil, fmt.Errorf("copying it to a temporary file in TMPDIR, to read it more than once: %w", err)
	}
	return copied, nil
}
