package job

import (
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/sink"
	"tidemark/internal/sink/files"
	httpsink "tidemark/internal/sink/http"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/sink/postgres"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/sink/stdout"
)

// Output is one destination: exactly one kind is set. It is part of the stored definition, so the field of a new kind
// needs the tag `json:",omitempty"`, which leaves the definitions of other jobs as they are.
type Output struct {
	Redis       *redissink.Options
	Kafka       *kafkasink.Options
	Postgres    *postgres.Options `json:",omitempty"`
	HTTP        *httpsink.Options `json:",omitempty"`
	Files       *files.Options    `json:",omitempty"`
	Stdout      bool
	DropOnError bool
	WhenEmpty   plan.WhenEmpty `json:",omitempty"`
	Provisional time.Duration
}

// sinkKinds has an entry for each kind of output that has settings: its key in the job file, its field and its reader.
var sinkKinds = []sinkKind{
	kindOf("redis", func(o *Output) **redissink.Options { return &o.Redis }, readRedisOutput),
	kindOf("kafka", func(o *Output) **kafkasink.Options { return &o.Kafka }, readKafkaOutput),
	kindOf("postgres", func(o *Output) **postgres.Options { return &o.Postgres }, readPostgresOutput),
	kindOf("http", func(o *Output) **httpsink.Options { return &o.HTTP }, readHTTPOutput),
	kindOf("files", func(o *Output) **files.Options { return &o.Files }, readFilesOutput),
}

type sinkKind struct {
	key     string
	read    func(into *Output, block node, e *outputEntry)
	options func(*Output) sink.Options // nil for an output of another kind
	// unshare gives an output of this kind its own shallow copy of its options.
	unshare func(*Output)
}

func kindOf[T any, P interface {
	*T
	sink.Options
}](key string, field func(*Output) *P, read func(block node, e *outputEntry) P) sinkKind {
	return sinkKind{
		key:  key,
		read: func(into *Output, block node, e *outputEntry) { *field(into) = read(block, e) },
		options: func(o *Output) sink.Options {
			if options := *field(o); options != nil {
				return options
			}
			return nil
		},
		unshare: func(o *Output) {
			if options := field(o); *options != nil {
				*options = new(**options)
			}
		},
	}
}

// Sink gives the output's settings, whatever its kind.
func (o Output) Sink() sink.Options {
	for _, kind := range sinkKinds {
		if options := kind.options(&o); options != nil {
			return options
		}
	}
	return stdout.Options{}
}

// stored gives the output as a definition holds it: without its server or its error policy, which change no result.
func (o Output) stored() Output {
	o.DropOnError = false
	for _, kind := range sinkKinds {
		kind.unshare(&o)
	}
	if options, ok := o.Sink().(sink.OwnServer); ok {
		options.HideServer()
	}
	return o
}

// restore undoes stored from the output that has the same name now.
func (o *Output) restore(now Output) error {
	o.DropOnError = now.DropOnError
	if options, ok := o.Sink().(sink.OwnServer); ok {
		return options.RestoreServer(now.Sink())
	}
	return nil
}
