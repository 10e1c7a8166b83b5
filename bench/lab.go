package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"tidemark/integration/testbed"
)

// lab holds what the measurements share.
type lab struct {
	options
	home      string // this package's folder
	scratch   string
	kafka     *testbed.Kafka
	redis     *testbed.Redis
	servers   []io.Closer
	serial    int
	classpath string // of the peers, once they are built
}

func newLab(o options) (*lab, error) {
	root, err := testbed.ModuleRoot()
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "tidemark-bench-")
	return &lab{options: o, home: filepath.Join(root, "bench"), scratch: scratch}, err
}

// startServers starts Kafka and Redis, or empties those of an earlier mode.
func (l *lab) startServers(ctx context.Context) (err error) {
	if l.redis != nil {
		return l.emptyServers(ctx)
	}
	if err := testbed.CheckDocker(); err != nil {
		return fmt.Errorf("the benchmark needs real servers: %w", err)
	}
	log.Print("starting Kafka and Redis")
	settings := map[string]string{"log.segment.delete.delay.ms": "0"} // frees a deleted topic's disk at once
	if l.kafka, err = testbed.StartKafka(ctx, testbed.KafkaOptions{HeapMB: 1024, Settings: settings}); err != nil {
		return err
	}
	l.servers = append(l.servers, l.kafka)
	if l.redis, err = testbed.StartRedis(ctx, testbed.RedisOptions{Args: []string{"--save", ""}}); err != nil {
		return err
	}
	l.servers = append(l.servers, l.redis)
	return nil
}

func (l *lab) emptyServers(ctx context.Context) error {
	return errors.Join(l.deleteTopics(ctx), l.redis.Client.FlushAll(ctx).Err())
}

// startForTidemark prepares the modes that run no peer.
func (l *lab) startForTidemark(ctx context.Context) error {
	if err := buildTidemark(ctx, l); err != nil {
		return err
	}
	return l.startServers(ctx)
}

// freshName gives a topic or a consumer group a name that no earlier run has used.
func (l *lab) freshName(prefix string) string {
	l.serial++
	return fmt.Sprint(prefix, "-", l.serial)
}

// write puts a file in the scratch folder and gives its path.
func (l *lab) write(name, text string) (string, error) {
	path := filepath.Join(l.scratch, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (l *lab) close() error {
	err := os.RemoveAll(l.scratch)
	for _, server := range l.servers {
		err = errors.Join(err, server.Close())
	}
	return err
}
