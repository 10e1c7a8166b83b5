package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/registry"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/sink"
)

// Options is the settings of an output that writes rows to a topic.
type Options struct {
	Topic string
	Key   Key                // optional
	Kafka *kafkaconn.Options // nil for the job's cluster
	// AtLeastOnce accepts a broker with no transactions.
	AtLeastOnce bool
	Subject     *registry.Subject `json:",omitempty"` // nil for JSON
	Headers     []string          `json:",omitempty"` // columns
	RowTime     bool              `json:",omitempty"` // a record has its row's time, and not that of the write
}

var _ sink.OwnServer = (*Options)(nil)

// Traits implements sink.Options.
func (o *Options) Traits() sink.Traits {
	return sink.Traits{Appends: true, Columns: slices.Concat(o.Key, o.Headers), TakesUpdates: len(o.Key) > 0, RowID: o.Key}
}

// Destination implements sink.Options.
func (o *Options) Destination() string {
	if o.Kafka == nil {
		return "topic " + o.Topic
	}
	return fmt.Sprintf("topic %s at %s", o.Topic, strings.Join(o.Kafka.Brokers, ","))
}

// Check implements sink.Options: the topic and the schema must exist.
func (o *Options) Check(ctx context.Context, servers sink.Servers, output sink.Output) error {
	_, err := o.cluster(servers).Partitions(ctx, o.Topic)
	if err == nil {
		err = o.checkLatest(ctx, output)
	}
	if err != nil {
		return fmt.Errorf("output %s: %w", output.Name, err)
	}
	return nil
}

// Open implements sink.Options.
func (o *Options) Open(servers sink.Servers, output sink.Output, writer sink.Writer) (sink.Sink, error) {
	return New(o.cluster(servers), output.Name, *o, writer)
}

func (o *Options) cluster(servers sink.Servers) *kafkaconn.Cluster {
	if o.Kafka == nil {
		return servers.Kafka
	}
	return servers.Own[o.Kafka].(*kafkaconn.Cluster)
}

// Connect implements sink.OwnServer.
func (o *Options) Connect(ctx context.Context, servers sink.Servers) error {
	if o.Kafka == nil {
		return nil
	}
	cluster, err := kafkaconn.Connect(ctx, *o.Kafka, servers.Log)
	if err == nil {
		servers.Own[o.Kafka] = cluster
	}
	return err
}

// HideServer implements sink.OwnServer.
func (o *Options) HideServer() {
	if o.Kafka != nil {
		o.Kafka = new(kafkaconn.Options)
	}
	if o.Subject != nil {
		o.Subject = new(*o.Subject)
		o.Subject.Registry = new(format.Registry)
	}
}

// RestoreServer implements sink.OwnServer.
func (o *Options) RestoreServer(now sink.Options) error {
	present, ok := now.(*Options)
	if o.Subject != nil {
		if !ok || present.Subject == nil {
			return errors.New("had a schema registry, which the job file no longer names")
		}
		o.Subject.Registry = present.Subject.Registry
		if o.Subject.SchemaFile != "" && present.Subject.SchemaFile != "" && o.Subject.Format == present.Subject.Format {
			o.Subject.SchemaFile = present.Subject.SchemaFile // it may have moved
		}
	}
	if o.Kafka == nil {
		return nil
	}
	if !ok || present.Kafka == nil {
		return errors.New("had a cluster of its own, which the job file no longer names")
	}
	o.Kafka = present.Kafka
	return nil
}
