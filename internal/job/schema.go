package job

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
)

// SchemaFile is the name under which the schema is kept beside job files.
const SchemaFile = "job.schema.json"

type object = map[string]any

// Schema gives a JSON Schema of the job file, for editors. It has the keys, the kinds of value and the fixed words,
// and leaves the rules between settings to Load.
//
// It is found by watching the readers, so a new setting needs no word here. They first read an empty job, and ask
// for kafka, among others. So they next read {kafka: {}}, and ask for sasl; then {kafka: {sasl: {}}}, which offers the
// choices of mechanism; then each of those, which ask for their own keys; and so on until no probe shows anything new.
func Schema() []byte {
	root := &setting{keys: map[string]*setting{}, changed: new([]*setting)}
	for probes := []object{{}}; len(probes) > 0; probes = probes[1:] {
		text, _ := json.Marshal(probes[0]) // it holds only maps and text, and JSON is YAML
		// No file can be found below this directory.
		job, _ := (&document{dir: os.DevNull, text: string(text), offline: true}).root()
		job.setting, *root.changed = root, nil
		readJob(job)
		for _, s := range *root.changed {
			for _, value := range s.probeValues() {
				probes = append(probes, with(probes[0], s.path, value))
			}
		}
	}
	schema := root.block()
	maps.Copy(schema, object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "A Tidemark job", "type": "object",
		"patternProperties": object{"^x-": object{}}, "definitions": definitions,
	})
	text, _ := json.MarshalIndent(schema, "", " ") // likewise
	return append(text, '\n')
}

func (s *setting) probeValues() []any {
	if len(s.path) == 0 {
		return nil
	}
	values := []any{object{}, probeText}
	if s.path[len(s.path)-1] == "url" { // its scheme decides which login is read
		values = append(values, "s3://"+probeText, "azblob://"+probeText)
	}
	for _, choice := range s.choices {
		values = append(values, choice)
	}
	return values
}

// with gives a copy of a block that has the value at the path.
func with(block object, path []string, value any) object {
	copied := object{}
	maps.Copy(copied, block)
	if copied[path[0]] = value; len(path) > 1 {
		inner, _ := block[path[0]].(object)
		copied[path[0]] = with(inner, path[1:], value)
	}
	return copied
}

// Any value may be empty, or come from a variable.
var definitions = object{
	"variable":        object{"type": []string{"string", "null"}, "pattern": `\$\{`},
	string(asText):    object{"type": []string{"string", "number", "boolean", "null"}},
	string(asList):    object{"type": []string{"array", "string", "number", "null"}, "items": defined(string(asText))},
	string(asBoolean): object{"anyOf": []object{{"type": "boolean"}, {"enum": []any{"true", "false", "yes", "no", "on", "off", 1, 0}}, defined("variable")}},
	string(asSpan):    object{"type": []string{"string", "integer", "null"}, "minimum": 0, "maximum": 0, "description": "A duration with its unit, such as 5s, 1m30s or 7d."},
}

func defined(name string) object { return object{"$ref": "#/definitions/" + name} }

func (s *setting) schema() object {
	ways := s.lone()
	if slices.Contains(s.forms, asBlock) {
		ways = append(ways, s.block())
	}
	if s.fallback == "" && len(ways) == 1 {
		return ways[0]
	}
	schema := object{"anyOf": ways}
	if s.fallback != "" && !strings.Contains(s.fallback, probeText) {
		schema["description"] = "The default is " + s.fallback + "."
	}
	return schema
}

// lone lists the ways of giving a value that is not a block. Text is what the other forms are read from, so it counts only alone.
func (s *setting) lone() (ways []object) {
	if s.short != "" {
		return s.keys[s.short].lone()
	}
	for _, as := range []form{asList, asBoolean, asSpan} {
		if slices.Contains(s.forms, as) {
			return []object{defined(string(as))}
		}
	}
	if slices.Contains(s.forms, asInteger) {
		ways = append(ways, object{"type": []string{"integer", "string"}, "minimum": s.least, "maximum": s.most, "pattern": `^[\d_]+$`})
	}
	if s.choices != nil {
		ways = append(ways, object{"enum": s.choices})
	}
	if ways != nil {
		return append(ways, defined("variable"))
	}
	if slices.Contains(s.forms, asText) {
		return []object{defined(string(asText))}
	}
	return nil
}

func (s *setting) block() object {
	if s.named != nil {
		return object{"type": []string{"object", "null"}, "additionalProperties": s.named.schema()}
	}
	properties, required := object{}, []string(nil)
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if properties[key] = s.keys[key].schema(); s.keys[key].needed >= s.opened {
			required = append(required, key)
		}
	}
	block := object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if required != nil {
		block["required"] = required
	}
	return block
}
