package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format"
	"tidemark/internal/format/avro"
	"tidemark/internal/retry"
)

const (
	// missingFor is how long an id stays unknown before the registry is asked again.
	missingFor = time.Minute
	// maxReferences bounds the schemas that one may draw on, directly or not.
	maxReferences = 256
)

// schemaText is a registered schema, and the name that others import it by.
type schemaText struct{ name, text string }

// cache fetches and compiles each schema once, for all the decoders of an input.
type cache struct {
	client  *sr.Client
	compile func(context.Context, sr.SchemaType, []schemaText) (func() format.Parser, error)
	turn    chan struct{} // held during a look-up; unlike a mutex, waiting for it can be cancelled
	schemas map[uint32]registered
}

// registered is the outcome of a look-up.
type registered struct {
	newParser func() format.Parser
	err       error // why messages with the id are bad
	expires   time.Time
}

func newRegistryClient(settings *format.Registry) (*sr.Client, error) {
	options := []sr.ClientOpt{sr.URLs(settings.URL), sr.UserAgent("tidemark")}
	if settings.Username != "" {
		options = append(options, sr.BasicAuth(settings.Username, string(settings.Password)))
	}
	if settings.TLS != nil {
		config, err := settings.TLS.Config()
		if err != nil {
			return nil, fmt.Errorf("schema registry: %w", err)
		}
		options = append(options, sr.DialTLSConfig(config))
	}
	return sr.NewClient(options...)
}

// lookUp gives the parser for a schema id. Its error is a halt unless the message is to blame.
func (r *cache) lookUp(ctx context.Context, id uint32) (format.Parser, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, format.FatalError{Cause: ctx.Err()}
	}
	schema, known := r.schemas[id]
	if !known || schema.err != nil && time.Now().After(schema.expires) {
		var err error
		if schema, err = r.load(ctx, id); err != nil {
			return nil, format.FatalError{Cause: err}
		}
		if len(r.schemas) >= format.MaxSchemas {
			clear(r.schemas)
		}
		r.schemas[id] = schema
	}
	if schema.err != nil {
		return nil, fmt.Errorf("schema id %d: %w", id, schema.err)
	}
	return schema.newParser(), nil
}

func (r *cache) load(ctx context.Context, id uint32) (registered, error) {
	var loaded registered
	err := retry.Do(ctx, func() error {
		kind, texts, err := r.fetch(ctx, id)
		switch {
		case errors.Is(err, errUnknownID):
			loaded.err = err
			return nil
		case missing(err) || errors.Is(err, errManyReferences):
			return unusable(id, fmt.Errorf("its references cannot be had: %w", err))
		case err != nil:
			return classify(err)
		}
		loaded.newParser, err = r.compile(ctx, kind, texts)
		if errors.Is(err, avro.ErrNotRecord) {
			loaded.err, err = err, nil // the schema is understood, and says that the message is no event
		}
		return cmp.Or(ctx.Err(), unusable(id, err))
	}, func(err error) { slog.Warn("waiting for the schema registry", "schema_id", id, "error", err) })
	loaded.expires = time.Now().Add(missingFor)
	return loaded, err
}

// unusable stops the job for a schema that the registry holds and we cannot compile. Its messages may all be good,
// and as dead letters they would be gone from the results.
func unusable(id uint32, cause error) error {
	if cause == nil {
		return nil
	}
	return retry.Permanent(fmt.Errorf("schema id %d of the registry cannot be used, so reading stops before its messages: %w", id, cause))
}

var (
	errUnknownID   = errors.New("the schema registry cannot supply it")
	errNotRegistry = errors.New("the schema registry's answer is not a schema: check its url")
)

// fetch gives a schema's text last, after those that it refers to.
func (r *cache) fetch(ctx context.Context, id uint32) (sr.SchemaType, []schemaText, error) {
	schema, err := r.client.SchemaByID(ctx, int(int32(id)))
	switch {
	case missing(err):
		return 0, nil, fmt.Errorf("%w: %w", errUnknownID, err)
	case err != nil:
		return 0, nil, err
	case schema.Schema == "":
		return 0, nil, retry.Permanent(errNotRegistry)
	}
	var texts []schemaText
	if schema.Type != sr.TypeJSON {
		texts, err = r.references(sr.WithParams(ctx, sr.ShowDeleted), schema, map[string]bool{})
	}
	return schema.Type, append(texts, schemaText{fmt.Sprintf("schema-%d.proto", id), schema.Schema}), err
}

var errManyReferences = fmt.Errorf("it refers to more than the limit of %d schemas", maxReferences)

func (r *cache) references(ctx context.Context, schema sr.Schema, seen map[string]bool) (texts []schemaText, err error) {
	for _, reference := range schema.References {
		if seen[reference.Name] {
			continue
		}
		if seen[reference.Name] = true; len(seen) > maxReferences {
			return nil, errManyReferences
		}
		other, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		theirs, err := r.references(ctx, other.Schema, seen)
		if err != nil {
			return nil, err
		}
		texts = append(append(texts, theirs...), schemaText{reference.Name, other.Schema.Schema})
	}
	return texts, nil
}

// missing reports whether the registry itself says that it lacks a schema, by the codes 40401 to 40403.
// A bare 404 comes from a wrong URL, and must not turn every message into a dead letter.
func missing(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && response.ErrorCode/100 == http.StatusNotFound
}

// classify marks the errors that waiting will not cure.
func classify(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return retry.Permanent(fmt.Errorf("the schema registry is not trusted: set its tls.ca_file: %w", err))
	}
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		// The client has no type for this error.
		if strings.HasPrefix(err.Error(), "unable to decode ok response body") {
			return retry.Permanent(fmt.Errorf("%w: %w", errNotRegistry, err))
		}
		return err
	}
	// The body is left out: a proxy's error page may repeat the credentials.
	answer := fmt.Errorf("the schema registry answered %d %s to %s", response.StatusCode, http.StatusText(response.StatusCode), response.URL)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return retry.Permanent(fmt.Errorf("%w: check its username and password, and their right to read schemas", answer))
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return answer
	default:
		return retry.Permanent(fmt.Errorf("%w: check its url", answer))
	}
}
