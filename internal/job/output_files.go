package job

import (
	"errors"
	"strings"

	"github.com/dustin/go-humanize"

	"tidemark/internal/sink/files"
	"tidemark/internal/value"
)

func readFilesOutput(block node, _ *outputEntry) *files.Options {
	s := block.sectionOr("url")
	defer s.close()
	output := &files.Options{
		Storage:    new(readStorageKeys(s, s.need("url"))),
		Format:     s.get("format").or("jsonl").choice(files.Formats()...),
		DateFormat: s.get("date_format").or("yyyy-MM-dd").checked(files.CheckTimeFormat),
		TimeFormat: s.get("time_format").or("HH").checked(files.CheckTimeFormat),
		RollEvery:  s.get("roll_every").or("5m").duration(10*value.Millisecond, value.Day),
		RollSize:   parse(s.get("roll_size").or("128MB"), parseRollSize),
	}
	output.Storage.Shared = true
	output.Path = strings.TrimSuffix(s.get("path").checked(func(text string) error {
		output.Path = strings.TrimSuffix(text, "/")
		return output.CheckPath()
	}), "/")
	if output.Format == "jsonl" {
		s.refuse("needs format: csv or parquet", "schema")
		return output
	}
	for _, e := range s.get("schema").entries() {
		output.Schema = append(output.Schema, files.Column{Name: e.name, Kind: readKind(e.node)})
	}
	return output
}

func parseRollSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < humanize.KByte || size > 4*humanize.GiByte {
		return 0, errors.New("expected a size from 1KB to 4GiB, such as 128MB")
	}
	return int64(size), nil
}

// readKind reads the name of a type of the query language.
func readKind(n node) value.Kind {
	name := strings.ToLower(n.essentially().text())
	var names []string
	for kind := value.KindBigint; kind <= value.KindArray; kind++ {
		if names = append(names, kind.String()); name == kind.String() || name+"(max)" == kind.String() {
			return kind
		}
	}
	n.fail("expected one of the types %s", strings.Join(names, ", "))
	return value.KindNull
}
