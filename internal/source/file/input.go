package file

import (
	"bufio"
	"bytes"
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
)

const standardInput = "-"

// input is a file or pipe, and the settings for reading it.
type input struct {
	*os.File
	name    string
	options format.Options
	regular bool
	size    int64
	read    atomic.Int64 // stored bytes, in the current pass
}

func openInput(path string, settings format.Options) (*input, error) {
	in := &input{File: os.Stdin, name: "standard input", options: byExtension(path, settings)}
	if path != standardInput {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		in.File, in.name = file, path
	}
	info, err := in.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory, not a file", in.name)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	in.regular, in.size = info.Mode().IsRegular(), info.Size()
	return in, nil
}

func byExtension(path string, options format.Options) format.Options {
	name, compressed := strings.CutSuffix(strings.ToLower(path), ".gz")
	if filepath.Ext(name) == ".avro" && options.Name != "avro" && options.Name != "" {
		// The settings can only be meant for the messages inside a file of Event Hubs Capture.
		bodies := options
		options = format.Options{Name: "avro", Bodies: &bodies, Respelled: options.Respelled}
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
	n, err := in.File.Read(p)
	in.read.Add(int64(n))
	return n, err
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

// spool copies a pipe, of which head has been read, to a temporary file that vanishes when it is closed.
func (in *input) spool(head *bytes.Buffer) (*os.File, error) {
	copied, err := os.CreateTemp("", "tidemark-input-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(copied.Name()); err == nil {
		_, err = io.Copy(copied, io.MultiReader(head, in))
	}
	if err != nil {
		copied.Close()
		return nil, fmt.Errorf("copying to a temporary file, to list the partitions: %w", err)
	}
	return copied, nil
}
