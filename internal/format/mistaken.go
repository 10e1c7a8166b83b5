package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

const gzipMagic = "\x1f\x8b\x08"

// explain adds to the error of a message that gave no event the setting that would read it, if its first bytes tell.
func (o *Options) explain(payload []byte, err error) error {
	if remedy := o.remedy(payload); remedy != "" {
		return fmt.Errorf("%w; it looks like %s", err, remedy)
	}
	return err
}

func (o *Options) remedy(payload []byte) string {
	starts := func(prefix string) bool { return bytes.HasPrefix(payload, []byte(prefix)) }
	framed := isFramed(payload) && o.Prefix != "fixed32-big-endian"
	readsJSON := o.Name == "" || o.Name == "json" || o.Name == "debezium"
	switch {
	case starts(gzipMagic):
		return unless(o.Compression == "gzip", "gzip: set compression: gzip")
	case starts("\x78\x01") || starts("\x78\x5e") || starts("\x78\x9c") || starts("\x78\xda"):
		return unless(o.Compression == "deflate" || isText(payload), "zlib: set compression: deflate")
	case o.Compression != "":
		return unless(!starts(avroMagic) && !isText(payload), "data that is not compressed: remove compression")
	case starts(avroMagic):
		return unless(o.Name == "avro" && o.Registry == nil, "an Avro container: set format: avro, with no schema_registry")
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
	if len(payload) <= confluentHeaderBytes || payload[0] != 0 {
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
	text := bytes.TrimLeft(payload, byteOrderMark+whiteSpace)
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
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		return errors.New("it is compressed with gzip: end its name in .gz, or set the input's compression: gzip")
	case bytes.HasPrefix(head, []byte(avroMagic)):
		return errors.New("it is an Avro container: end its name in .avro, or set the input's format: avro")
	case isFramed(head):
		return errors.New("it starts with Schema Registry framing, which is read only from a topic whose input sets schema_registry")
	}
	return nil
}
