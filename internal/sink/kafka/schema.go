package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/format/exact"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// incompleteField is what record.MarkIncomplete adds. Where a schema lacks it, it becomes a header.
const incompleteField = "_incomplete"

// askAgainAfter spaces the look-ups of an output that drops the rows that do not fit.
const askAgainAfter = time.Minute

var _ sink.Fitter = (*Options)(nil)

// Fit implements sink.Fitter: a schema file must have a field for each column.
func (o *Options) Fit(output sink.Output) error {
	if o.Subject == nil || o.Subject.SchemaFile == "" {
		return nil
	}
	fields, err := o.Subject.FileFields()
	if err != nil {
		return err
	}
	return o.fitFields(output, fields)
}

// checkLatest is Fit for a schema that only the registry has. An outage is left for the writes to wait out.
func (o *Options) checkLatest(ctx context.Context, output sink.Output) error {
	if o.Subject == nil || o.Subject.SchemaFile != "" {
		return nil
	}
	encoder, err := o.Subject.Encoder(ctx)
	if err == nil {
		return retry.Permanent(o.fitFields(output, encoder.Fields))
	} else if retry.IsPermanent(err) {
		return err
	}
	return nil
}

func (o *Options) fitFields(output sink.Output, fields []string) error {
	places := slices.Concat(fields, o.Key, o.Headers, []string{incompleteField})
	for _, column := range output.Columns {
		if exact.Find(places, column) < 0 {
			return fmt.Errorf("the schema of subject %q has no field for the column %q; add one, or leave the column out", o.Subject.Name, column)
		}
	}
	return nil
}

// schema writes rows by a registered schema.
type schema struct {
	exact.Encoder
	elsewhere []string // the columns that go only into the key or a header
	fetchedAt time.Time
	misfit    bool // a row did not fit, which a newer schema may cure
	kept      []value.Field
}

// findSchema gets the output's schema, if it needs one or may need a newer one.
func (s *topicSink) findSchema(ctx context.Context, stopAtRejected bool) error {
	if s.cfg.Subject == nil {
		return nil
	}
	if old := s.schema; old != nil {
		if !old.misfit || s.cfg.Subject.SchemaFile != "" || !stopAtRejected && time.Since(old.fetchedAt) < askAgainAfter {
			return nil
		}
	}
	encoder, err := s.cfg.Subject.Encoder(ctx)
	if err != nil {
		return fmt.Errorf("writing to topic %q: %w", s.cfg.Topic, err)
	}
	s.schema = &schema{Encoder: encoder, fetchedAt: time.Now()}
	s.schema.elsewhere = slices.DeleteFunc(slices.Concat(s.cfg.Key, s.cfg.Headers, []string{incompleteField}), func(name string) bool {
		return exact.Find(encoder.Fields, name) >= 0
	})
	return nil
}

// appendTo adds a row's value, or says why it has none. It also gives the row's mark, if that needs a header.
func (s *schema) appendTo(dst []byte, fields []value.Field) (extended []byte, mark value.Value, reason string) {
	s.kept = s.kept[:0]
	for _, field := range fields {
		if at := exact.Find(s.elsewhere, field.Name); at < 0 {
			s.kept = append(s.kept, field)
		} else if s.elsewhere[at] == incompleteField {
			mark = field.Value
		}
	}
	extended, err := s.Append(dst, value.Record(s.kept))
	if err != nil {
		s.misfit = true
		return dst, mark, err.Error()
	}
	return extended, mark, ""
}
