package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/format/json"
	"tidemark/internal/format/registry"
)

const gzipMagic = "\x1f\x8b\x08"

// explain adds to the error of a message that gave no event the setting that would read it, if its first bytes tell.
func explain(o *format.Options, payload []byte, err error) error {
	if remedy := remedyFor(o, payload); remedy != "" {
		return fmt.Errorf("%w; it looks like %s", err, remedy)
	}
	return err
}

func remedyFor(o *format.Options, payload []byte) string {
	starts := func(prefix string) bool { return bytes.HasPrefix(payload, []byte(prefix)) }
	framed := isFramed(payload) && o.Prefix != "fixed32-big-endian"
	container, isContainer := byMagic(payload)
	readsJSON := o.Name == "" || o.Name == "json" || o.Name == "debezium"
	switch {
	case starts(gzipMagic):
		return unless(o.Compression == "gzip", "gzip: set compression: gzip")
	case starts("\x78\x01") || starts("\x78\x5e") || starts("\x78\x9c") || starts("\x78\xda"):
		return unless(o.Compression == "deflate" || isText(payload), "zlib: set compression: deflate")
	case o.Compression != "":
		return unless(!isContainer && !isText(payload), "data that is not compressed: remove compression")
	case container.seeks:
		return container.noun + ", which cannot be read from a topic"
	case isContainer:
		return unless(o.Name == container.name && o.Registry == nil,
			fmt.Sprintf("%s: set format: %s, with no schema_registry", container.noun, container.name))
	case framed && o.Name == "csv":
		return "Schema Registry framing: set schema_registry, with format: avro, protobuf or json"
	case framed:
		return unless(o.Registry != nil, "Schema Registry framing: set schema_registry")
	case !isText(payload):
		return unless(!readsJSON && o.Name != "csv" || o.Registry != nil, "binary data: for Avro or Protobuf, set format and schema_file")
	case isJSON(payload) && o.Registry != nil:
		return "plain JSON: remove schema_registry" + unless(readsJSON, ", and set format: json")
	case isJSON(payload):
		return unless(readsJSON, "JSON: set format: json")
	default:
		return unless(o.Name == "csv" || !isTable(payload), "CSV: set format: csv")
	}
}

// isFramed looks for a zero byte and a likely schema id.
func isFramed(payload []byte) bool {
	if len(payload) <= registry.HeaderBytes || payload[0] != 0 {
		return false
	}
	id := binary.BigEndian.Uint32(payload[1:])
	return id > 0 && id < 1<<23
}

func unless(moot bool, text string) string {
	if moot {
		return ""
	}
	return text
}

// isText looks at the start of a payload for control characters.
func isText(payload []byte) bool {
	return !bytes.ContainsFunc(payload[:min(len(payload), 256)], func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' && r != '\n' })
}

func isJSON(payload []byte) bool {
	text := bytes.TrimLeft(payload, format.ByteOrderMark+json.WhiteSpace)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// isTable reports whether the first two lines hold some delimiter equally often.
func isTable(payload []byte) bool {
	first, rest, _ := bytes.Cut(payload, []byte("\n"))
	second, _, _ := bytes.Cut(rest, []byte("\n"))
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		if n := bytes.Count(first, []byte(delimiter)); n > 0 && n == bytes.Count(second, []byte(delimiter)) {
			return utf8.Valid(first)
		}
	}
	return false
}

// CheckTextFile refuses a file of a text format whose first bytes show that it is something else.
func CheckTextFile(head []byte) error {
	container, isContainer := byMagic(head)
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		return errors.New("it is compressed with gzip: end its name in .gz, or set the input's compression: gzip")
	case isContainer:
		return fmt.Errorf("it is %s: end its name in %s, or set the input's format: %s", container.noun, container.extensions[0], container.name)
	case isFramed(head):
		return errors.New("it starts with Schema Registry framing, which is read only from a topic whose input sets schema_registry")
	}
	return nil
}
