package app

import (
	"context"
	"log/slog"

	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/job"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/redisconn"
	"tidemark/internal/sink"
)

// Servers holds a job's connections.
type Servers struct {
	Redis *redisconn.Conn
	// Kafka is the job's own cluster, which holds its consumer group.
	Kafka   *kafkaconn.Cluster
	Log     *slog.Logger
	objects *redisstore.Objects // nil if segments go to Redis
	// others holds the servers that single inputs and outputs name, by the pointer to their settings.
	others  map[any]sink.Connection
	outputs []sink.Options
}

// Connect reaches every server that the job names, or says which it could not.
func Connect(ctx context.Context, j *job.Job, log *slog.Logger) (*Servers, error) {
	s, err := ConnectKafka(ctx, j, log)
	if err != nil {
		return nil, err
	}
	if s.objects, err = redisstore.OpenObjects(j.State.Checkpoints); err == nil {
		s.Redis, err = redisconn.Connect(ctx, j.Redis, log)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// ConnectKafka is Connect without Redis.
func ConnectKafka(ctx context.Context, j *job.Job, log *slog.Logger) (*Servers, error) {
	s := &Servers{Log: log, others: map[any]sink.Connection{}}
	if err := s.connect(ctx, j); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Servers) connect(ctx context.Context, j *job.Job) (err error) {
	if s.Kafka, err = kafkaconn.Connect(ctx, j.Kafka, s.Log); err != nil {
		return err
	}
	for _, input := range j.Inputs {
		if input.Kafka == nil {
			continue
		}
		cluster, err := kafkaconn.Connect(ctx, *input.Kafka, s.Log)
		if err != nil {
			return err
		}
		s.others[input.Kafka] = cluster
	}
	for _, output := range j.Outputs {
		s.outputs = append(s.outputs, output.Sink())
		if options, ok := output.Sink().(sink.OwnServer); ok {
			if err := options.Connect(ctx, s.forSinks()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Servers) store(run string) *redisstore.Store {
	return redisstore.ForJob(s.Redis, run, s.objects)
}

func (s *Servers) forSinks() sink.Servers {
	return sink.Servers{Redis: s.Redis, Kafka: s.Kafka, Own: s.others, Log: s.Log}
}

// Cluster gives the cluster of an input; nil settings mean the job's own.
func (s *Servers) Cluster(settings *kafkaconn.Options) *kafkaconn.Cluster {
	if settings == nil {
		return s.Kafka
	}
	cluster, _ := s.others[settings].(*kafkaconn.Cluster)
	return cluster
}

// Close drops every connection.
func (s *Servers) Close() {
	for _, connection := range s.others {
		connection.Close()
	}
	if s.Kafka != nil {
		s.Kafka.Close()
	}
	if s.Redis != nil {
		s.Redis.Close()
	}
}
