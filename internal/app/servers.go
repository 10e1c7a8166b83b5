package app

import (
	"context"
	"log/slog"

	"tidemark/internal/job"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/redisconn"
)

// Servers holds a job's connections.
type Servers struct {
	Redis *redisconn.Conn
	// Kafka is the job's own cluster, which holds its consumer group.
	Kafka  *kafkaconn.Cluster
	others map[*kafkaconn.Options]*kafkaconn.Cluster
	Log    *slog.Logger
}

// Connect reaches every server that the job names, or says which it could not.
func Connect(ctx context.Context, j *job.Job, log *slog.Logger) (*Servers, error) {
	s, err := ConnectKafka(ctx, j, log)
	if err != nil {
		return nil, err
	}
	if s.Redis, err = redisconn.Connect(ctx, j.Redis, log); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// ConnectKafka is Connect without Redis.
func ConnectKafka(ctx context.Context, j *job.Job, log *slog.Logger) (*Servers, error) {
	s := &Servers{Log: log, others: map[*kafkaconn.Options]*kafkaconn.Cluster{}}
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
	var others []*kafkaconn.Options
	for _, input := range j.Inputs {
		others = append(others, input.Kafka)
	}
	for _, output := range j.Outputs {
		if output.Kafka != nil {
			others = append(others, output.Kafka.Kafka)
		}
	}
	for _, settings := range others {
		if settings == nil {
			continue
		}
		cluster, err := kafkaconn.Connect(ctx, *settings, s.Log)
		if err != nil {
			return err
		}
		s.others[settings] = cluster
	}
	return nil
}

// Cluster gives the cluster of an input or output; nil settings mean the job's own.
func (s *Servers) Cluster(settings *kafkaconn.Options) *kafkaconn.Cluster {
	if settings == nil {
		return s.Kafka
	}
	return s.others[settings]
}

// Close drops every connection.
func (s *Servers) Close() {
	for _, cluster := range s.others {
		cluster.Close()
	}
	if s.Kafka != nil {
		s.Kafka.Close()
	}
	if s.Redis != nil {
		s.Redis.Close()
	}
}
