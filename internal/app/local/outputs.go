package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"tidemark/internal/sink"
	"tidemark/internal/sink/stdout"
)

// Outputs writes each output as JSON lines: to Dir/NAME.jsonl, or with no Dir to Stdout.
type Outputs struct {
	Dir    string
	Stdout io.Writer
	files  []*os.File
}

// Open makes the sink of one output.
func (o *Outputs) Open(name string) (sink.Sink, error) {
	if o.Dir == "" {
		return stdout.New(o.Stdout), nil
	}
	if filepath.Base(name) != name {
		return nil, fmt.Errorf("output %q cannot be a file's name", name)
	}
	if err := os.MkdirAll(o.Dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(o.Dir, name+".jsonl"))
	if err != nil {
		return nil, err
	}
	o.files = append(o.files, file)
	return stdout.New(file), nil
}

// Close closes the files.
func (o *Outputs) Close() (err error) {
	for _, file := range o.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
