package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format"
	"tidemark/internal/format/avro"
	"tidemark/internal/format/exact"
	"tidemark/internal/format/protobuf"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// Subject says which schema an output writes by. A job's stored definition holds it as JSON.
type Subject struct {
	Format      string // avro or protobuf
	Name        string
	SchemaFile  string // the schema to register, or "" for the subject's latest
	MessageType string // protobuf
	Registry    *format.Registry
}

func (s Subject) kind() sr.SchemaType {
	if s.Format == "protobuf" {
		return sr.TypeProtobuf
	}
	return sr.TypeAvro
}

// FileFields compiles the schema file, and names its fields. It reaches no server.
func (s Subject) FileFields() ([]string, error) {
	_, encoder, err := s.readFile(context.Background())
	return encoder.Fields, err
}

func (s Subject) readFile(ctx context.Context) (text string, encoder exact.Encoder, err error) {
	contents, err := os.ReadFile(s.SchemaFile)
	if err != nil {
		return "", encoder, err
	}
	text = strings.TrimPrefix(string(contents), format.ByteOrderMark)
	if encoder, err = s.compile(ctx, []schemaText{{"schema.proto", text}}); err != nil {
		err = fmt.Errorf("%s: %w", s.SchemaFile, err)
	}
	return text, encoder, err
}

func (s Subject) compile(ctx context.Context, texts []schemaText) (exact.Encoder, error) {
	if s.kind() == sr.TypeAvro {
		return avro.NewEncoder(sourcesOf(texts))
	}
	return protobuf.NewEncoder(ctx, filesOf(texts), texts[len(texts)-1].name, s.MessageType)
}

// Encoder registers the schema file or fetches the latest schema, and writes messages with the registry's framing.
// An error that is not permanent is an outage.
func (s Subject) Encoder(ctx context.Context) (exact.Encoder, error) {
	client, err := newRegistryClient(s.Registry)
	if err != nil {
		return exact.Encoder{}, retry.Permanent(err)
	}
	find := s.latest
	if s.SchemaFile != "" {
		find = s.register
	}
	id, body, err := find(ctx, client)
	if err != nil {
		return body, fmt.Errorf("subject %q: %w", s.Name, err)
	}
	return exact.Encoder{Fields: body.Fields, Append: func(dst []byte, row value.Value) ([]byte, error) {
		return body.Append(binary.BigEndian.AppendUint32(append(dst, 0), uint32(id)), row)
	}}, nil
}

func (s Subject) register(ctx context.Context, client *sr.Client) (id int, encoder exact.Encoder, err error) {
	text, encoder, err := s.readFile(ctx)
	if err != nil {
		return 0, encoder, unlessCancelled(ctx, err)
	}
	// Looking first lets a job that may only read use a schema that someone else has registered.
	schema := sr.Schema{Type: s.kind(), Schema: text}
	known, err := client.LookupSchema(ctx, s.Name, schema)
	if id = known.ID; missing(err) {
		id, err = client.RegisterSchema(ctx, s.Name, schema, -1, -1)
	}
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok && answer.ErrorCode != 0 {
		switch answer.StatusCode {
		case http.StatusConflict, http.StatusUnprocessableEntity:
			return 0, encoder, retry.Permanent(fmt.Errorf("the schema registry refuses %s: %s", s.SchemaFile, answer.Message))
		case http.StatusForbidden:
			return 0, encoder, retry.Permanent(fmt.Errorf("this user of the schema registry may not look up or register %s", s.SchemaFile))
		}
	}
	if err != nil {
		return 0, encoder, classify(err)
	} else if id <= 0 {
		return 0, encoder, retry.Permanent(errNotRegistry)
	}
	return id, encoder, nil
}

func (s Subject) latest(ctx context.Context, client *sr.Client) (id int, encoder exact.Encoder, err error) {
	latest, err := client.SchemaByVersion(ctx, s.Name, -1)
	switch {
	case missing(err):
		return 0, encoder, retry.Permanent(errors.New("the schema registry has no schema for it; register one, or give the output a schema_file"))
	case err != nil:
		return 0, encoder, classify(err)
	case latest.Schema.Schema == "":
		return 0, encoder, retry.Permanent(errNotRegistry)
	case latest.Type != s.kind():
		return 0, encoder, retry.Permanent(fmt.Errorf("its latest schema is %s, and the output's format is %s", latest.Type, s.Format))
	}
	texts, err := (&cache{client: client}).references(sr.WithParams(ctx, sr.ShowDeleted), latest.Schema, map[string]bool{})
	if missing(err) || errors.Is(err, errManyReferences) {
		return 0, encoder, retry.Permanent(fmt.Errorf("its references cannot be had: %w", err))
	} else if err != nil {
		return 0, encoder, classify(err)
	}
	encoder, err = s.compile(ctx, append(texts, schemaText{fmt.Sprintf("schema-%d.proto", latest.ID), latest.Schema.Schema}))
	return latest.ID, encoder, unlessCancelled(ctx, err)
}

// unlessCancelled marks a failure to compile as permanent.
func unlessCancelled(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return retry.Permanent(err)
}

func sourcesOf(texts []schemaText) (sources []string) {
	for _, schema := range texts {
		sources = append(sources, schema.text)
	}
	return sources
}

func filesOf(texts []schemaText) map[string]string {
	files := map[string]string{}
	for _, schema := range texts {
		files[schema.name] = schema.text
	}
	return files
}
