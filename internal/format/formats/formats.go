package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/avro"
	"tidemark/internal/format/csv"
	"tidemark/internal/format/debezium"
	"tidemark/internal/format/json"
	"tidemark/internal/format/parquet"
	"tidemark/internal/format/protobuf"
	"tidemark/internal/format/registry"
)

// entry is all that the rest of the program knows of a format.
type entry struct {
	name       string   // as the job file spells it
	extensions []string // of the files that are taken to be in the format when none is set
	binary     bool     // its files have no lines and no text encoding
	seeks      bool     // it reads Options.File, and no messages
	magic      string   // the bytes that its files start with, if there are any
	noun       string   // what an error calls data that starts with the magic
	// envelope says that the format wraps events of another, and so deals with a schema registry itself.
	envelope bool

	messages format.Compiler
	files    format.FileCompiler
}

// table lists the formats. It is a function because an Event Hubs Capture file holds messages of any format,
// so Avro's entry refers back to it.
func table() []entry {
	avroFiles := func(options format.Options, paths [][]string) (func() format.FileReader, error) {
		return avro.CompileFile(options, paths, New)
	}
	return []entry{
		{name: "json", messages: json.Compile, files: json.CompileFile},
		{name: "csv", extensions: []string{".csv", ".tsv"}, messages: csv.Compile, files: csv.CompileFile},
		{
			name: "avro", extensions: []string{".avro"}, binary: true, magic: avro.Magic, noun: "an Avro container",
			messages: avro.Compile, files: avroFiles,
		},
		{name: "protobuf", binary: true, messages: protobuf.Compile, files: protobuf.CompileFile},
		{name: "debezium", envelope: true, messages: debezium.Compile, files: debezium.CompileFile},
		{
			name: "parquet", extensions: []string{".parquet"}, binary: true, seeks: true, magic: parquet.Magic, noun: "a Parquet file",
			messages: parquet.Compile, files: parquet.CompileFile,
		},
	}
}

func find(matches func(entry) bool) (_ entry, found bool) {
	for _, e := range table() {
		if matches(e) {
			return e, true
		}
	}
	return entry{}, false
}

func byName(name string) (entry, error) {
	e, found := find(func(e entry) bool { return e.name == cmp.Or(name, "json") })
	if !found {
		names := Names()
		last := len(names) - 1
		return e, fmt.Errorf("unknown format %q: use %s or %s", name, strings.Join(names[:last], ", "), names[last])
	}
	return e, nil
}

func byMagic(data []byte) (_ entry, found bool) {
	return find(func(e entry) bool { return e.magic != "" && bytes.HasPrefix(data, []byte(e.magic)) })
}

// Names lists the formats as the job file spells them.
func Names() (names []string) {
	for _, e := range table() {
		names = append(names, e.name)
	}
	return names
}

// ByExtension names the format of files whose extension, in lower case and with its dot, is the given one.
// If no format claims it the name is "", which stands for JSON.
func ByExtension(extension string) string {
	e, _ := find(func(e entry) bool { return slices.Contains(e.extensions, extension) })
	return e.name
}

// IsBinary reports whether the named format's files are not text.
func IsBinary(name string) bool {
	e, err := byName(name)
	return err == nil && e.binary
}

// Seeks reports whether the named format reads only files, and those through Options.File.
func Seeks(name string) bool {
	e, err := byName(name)
	return err == nil && e.seeks
}

// New prepares the format that the options name for reading the given paths from messages, and gives a function that
// makes decoders. Paths match in any letter case and may overlap or repeat; an empty path is the whole event.
func New(options format.Options, paths [][]string) (func() format.Decoder, error) {
	e, err := byName(options.Name)
	if err != nil {
		return nil, err
	}
	if options.Registry != nil && !e.envelope {
		e.messages = registry.Compile
	}
	options.ReadKey = readKey
	return format.NewDecoders(e.messages, explain, options, paths)
}

// NewFileReaders is New for files. Decompressing a file is left to the caller.
func NewFileReaders(options format.Options, paths [][]string) (func() format.FileReader, error) {
	if options.Registry != nil {
		return nil, errors.New("a file cannot be read through a schema registry: name a schema file instead")
	}
	e, err := byName(options.Name)
	if err != nil {
		return nil, err
	}
	return e.files(options, paths)
}
