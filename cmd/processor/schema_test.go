package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"tidemark/internal/job"
)

// jsonSchema has the keywords that the job file's schema uses. Any other fails to decode.
type jsonSchema struct {
	Draft                         string `json:"$schema"`
	Ref                           string `json:"$ref"`
	Title, Description, Pattern   string
	Type                          any // one name or a list
	Enum                          []any
	Minimum, Maximum              *float64
	Required                      []string
	AnyOf                         []*jsonSchema
	Items                         *jsonSchema
	Properties, PatternProperties map[string]*jsonSchema
	Definitions                   map[string]*jsonSchema
	AdditionalProperties          *jsonSchema
	never                         bool
}

func (s *jsonSchema) UnmarshalJSON(text []byte) error {
	if s.never = string(text) == "false"; s.never {
		return nil
	}
	type plain jsonSchema
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*plain)(s))
}

var jobSchema = sync.OnceValues(func() (schema *jsonSchema, err error) { return schema, json.Unmarshal(job.Schema(), &schema) })

func validateJob(text string) error {
	var given any
	schema, err := jobSchema()
	if err := errors.Join(err, yaml.Unmarshal([]byte(text), &given)); err != nil {
		return err
	}
	asJSON, err := json.Marshal(given)
	if err := errors.Join(err, json.Unmarshal(asJSON, &given)); err != nil {
		return err
	}
	return schema.validate(schema, "", given)
}

func (s *jsonSchema) validate(root *jsonSchema, path string, v any) error {
	if s.Ref != "" {
		return root.Definitions[strings.TrimPrefix(s.Ref, "#/definitions/")].validate(root, path, v)
	}
	var problems []error
	for _, way := range s.AnyOf {
		problems = append(problems, way.validate(root, path, v))
	}
	if s.AnyOf != nil && !slices.Contains(problems, nil) {
		return errors.Join(problems...)
	}
	problems = nil
	kind, fits := "null", s.Enum == nil || slices.ContainsFunc(s.Enum, func(choice any) bool { return reflect.DeepEqual(choice, v) })
	switch v := v.(type) {
	case bool:
		kind = "boolean"
	case string:
		kind, fits = "string", fits && regexp.MustCompile(s.Pattern).MatchString(v)
	case float64:
		if kind, fits = "number", fits && (s.Minimum == nil || *s.Minimum <= v && v <= *s.Maximum); v == float64(int64(v)) {
			kind = "number|integer"
		}
	case []any:
		for i := 0; s.Items != nil && i < len(v); i++ {
			problems = append(problems, s.Items.validate(root, path, v[i]))
		}
		kind = "array"
	case map[string]any:
		kind, problems = "object", s.validateKeys(root, path, v)
	}
	if s.never || !fits || s.Type != nil && !regexp.MustCompile(kind).MatchString(fmt.Sprint(s.Type)) {
		return fmt.Errorf("%s cannot be %v", path, v)
	}
	return errors.Join(problems...)
}

func (s *jsonSchema) validateKeys(root *jsonSchema, path string, block map[string]any) (problems []error) {
	for _, key := range s.Required {
		if _, given := block[key]; !given {
			problems = append(problems, fmt.Errorf("%s.%s is missing", path, key))
		}
	}
	for key, v := range block {
		inner := s.Properties[key]
		for pattern, matching := range s.PatternProperties {
			if regexp.MustCompile(pattern).MatchString(key) {
				inner = matching
			}
		}
		if inner == nil {
			inner = s.AdditionalProperties
		}
		if inner != nil {
			problems = append(problems, inner.validate(root, path+"."+key, v))
		}
	}
	return problems
}

// TestManualJobsLoad validates the jobs in the pages.
func TestSchemaAcceptsEveryExampleJob(t *testing.T) {
	for _, pattern := range []string{"configs/*/job.yaml", "deploy/*/job.yaml", "internal/demo/job.yaml", "internal/job/asa/testdata/*.yaml"} {
		paths, _ := filepath.Glob(filepath.Join(repository, pattern)) // the patterns are well formed
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			text, err := job.ReadText(path)
			if err := errors.Join(err, validateJob(text)); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	for settings, wrongAt := range map[string]string{
		`x-shared: &a {max_len: none, ttl: none, id: "a,b"}` + "\noutputs: {o: {redis: {<<: *a, type: stream}}}": "",
		`kafka: {event_hubs: "${HUBS}", tls: "${TLS}", session_timeout: "${WAIT}"}`:                              "",
		`kafka: {brokers: k, sasl: {mechanism: oauthbearer, token_file: t, extensions: {pool: p}}}`:              "",
		`inputs: {in: [a, b], t: {reference: {topic: t}, key: id}}`:                                              "",
		`outputs: {a: {stdout: }, b: {stdout: {}}, c: {kafka: {topic: t, brokers: k, tls: {ca_file: ca}}}}`:      "",
		`state: {checkpoints: {url: "s3://b", ambient_credentials: yes, tls: {server_name: s}}}`:                 "",
		`event_ordering: {out_of_order: 0, late_arrival: none, action: drop}`:                                    "",
		`revision: "${REVISION}"`: "",

		`title: a`:                              ".title",
		`revision: 0`:                           ".revision",
		`repartition: many`:                     ".repartition",
		`checkpoint_interval: 10`:               ".checkpoint_interval",
		`inputs: [in]`:                          ".inputs",
		`outputs: {o: printer}`:                 ".outputs.o",
		`memory: {limit: 1GB}`:                  ".memory",
		`redis: {addresses: [a:1]}`:             ".redis.url",
		`inputs: {in: {topic: t, format: xml}}`: ".inputs.in.format",
		`inputs: {in: {topic: t, deduplicate: {within: 1h}}}`:    ".deduplicate.by",
		`kafka: {brokers: k, tls: {ca: ca.pem}}`:                 ".kafka.tls.ca",
		`kafka: {brokers: k, sasl: {mechanism: kerberos}}`:       ".sasl.mechanism",
		`event_ordering: {action: ignore}`:                       ".action",
		`outputs: {o: {redis: {id: a, merge: perhaps}}}`:         ".merge",
		`triggers: {t: {type: tumbling, evry: 1h, start: 2026}}`: ".triggers.t.evry",
	} {
		text := completeExample(settings + "\n")
		path := filepath.Join(t.TempDir(), "job.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, refusal := job.LoadOffline(path)
		invalid := validateJob(text)
		if (refusal == nil) != (wrongAt == "") || (invalid == nil) != (wrongAt == "") || invalid != nil && !strings.Contains(invalid.Error(), wrongAt+" ") {
			t.Errorf("%s\nthe reader says: %v\nthe schema says: %v", settings, refusal, invalid)
		}
	}
}

func TestSchemaInConfigsIsCurrent(t *testing.T) {
	printed, err := runCommand(t, "schema")
	if kept, _ := os.ReadFile(filepath.Join(repository, "configs", job.SchemaFile)); err != nil || string(kept) != printed {
		t.Errorf("run: go run ./cmd/processor schema > configs/%s (%v)", job.SchemaFile, err)
	}
	if strings.Contains(printed, `"anyOf": null`) {
		t.Error("a reader asks for a key, and no probe shows how it reads the value")
	}
}
