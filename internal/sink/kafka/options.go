package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/sink"
)

// Options is the settings of an output that writes JSON rows to a topic.
type Options struct {
	Topic string
	Key   Key                // optional
	Kafka *kafkaconn.Options // nil for the job's cluster
	// AtLeastOnce accepts a broker with no transactions.
	AtLeastOnce bool
}

var _ sink.OwnServer = (*Options)(nil)

// Traits implements sink.Options.
func (o *Options) Traits() sink.Traits {
	return sink.Traits{Appends: true, Columns: o.Key, TakesUpdates: len(o.Key) > 0, RowID: o.Key}
}

// Destination implements sink.Options.
func (o *Options) Destination() string {
	if o.Kafka == nil {
		return "topic " + o.Topic
	}
	return fmt.Sprintf("topic %s at %s", o.Topic, strings.Join(o.Kafka.Brokers, ","))
}

// Check implements sink.Options: the topic must exist.
func (o *Options) Check(ctx context.Context, servers sink.Servers, output sink.Output) error {
	if _, err := o.cluster(servers).Partitions(ctx, o.Topic); err != nil {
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
}

// RestoreServer implements sink.OwnServer.
func (o *Options) RestoreServer(now sink.Options) error {
	if o.Kafka == nil {
		return nil
	}
	present, ok := now.(*Options)
	if !ok || present.Kafka == nil {
		return errors.New("had a cluster of its own, which the job file no longer names")
	}
	o.Kafka = present.Kafka
	return nil
}
