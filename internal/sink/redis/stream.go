package redis

import (
	"cmp"
	"context"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// stream appends rows to Redis streams.
type stream struct {
	*appender
	keys   keyMaker
	fields []value.Field
}

func newStream(pipe *pipeline, output string, cfg Options) *stream {
	return &stream{
		appender: newAppender(pipe, "output:"+output, cfg.TTL, cfg.MaxLen),
		keys:     newKeyMaker(cfg.Prefix, cfg.ID),
	}
}

func (s *stream) Write(ctx context.Context, results *record.Results, stopAtRejected bool) ([]sink.Rejection, error) {
	s.keys.id.bind(results)
	var rejections []sink.Rejection
	refused := func(row int, _ problem) {
		key, _ := s.keys.appendKey(nil, results, row) // it was made once before
		rejections = append(rejections, sink.Rejection{Row: row, Reason: wrongTypeReason(string(key), "a stream")})
	}
	for row := 0; row < results.Rows.Len() && (!stopAtRejected || len(rejections) == 0); row++ {
		if err := s.queueRow(results, row, stopAtRejected); err != nil {
			rejections = append(rejections, sink.Rejection{Row: row, Reason: err.Error()})
		}
		if s.mustSend() {
			if err := s.send(ctx, refused); err != nil {
				return nil, err
			}
		}
	}
	if err := s.send(ctx, refused); err != nil {
		return nil, err
	}
	if rejections = inRowOrder(rejections); stopAtRejected && len(rejections) > 1 {
		rejections = rejections[:1]
	}
	return rejections, nil
}

func (s *stream) queueRow(results *record.Results, row int, stopAtRejected bool) error {
	extended, err := s.keys.appendKey(s.texts.bytes, results, row)
	if err != nil {
		return err
	}
	key := s.texts.keep(extended)
	s.fields = results.AppendFields(s.fields[:0], row)
	s.start()
	s.addColumns(s.fields)
	if err := cmp.Or(checkWidth(s.fields), checkSize(s.entry)); err != nil {
		return err
	}
	s.queue(key, row, results.First+uint64(row), stopAtRejected)
	return nil
}
