// Package demo provides a Kafka and a Redis inside the process, an example job for them, and events to feed it.
package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kfake"
)

//go:embed job.yaml
var jobTemplate string

// Fleet is the generator that the example job expects.
var Fleet = Generator{Topic: "telemetry", Rate: 1000, Devices: 3}

// Servers is the embedded servers, on loopback, and a job file that names them.
type Servers struct {
	Broker, Redis string // addresses
	JobFile       string

	kafka *kfake.Cluster
	redis *miniredis.Miniredis
	dir   string
}

// StartServers starts the servers.
func StartServers() (*Servers, error) {
	s := &Servers{redis: miniredis.NewMiniRedis()}
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Servers) start() (err error) {
	if s.kafka, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, Fleet.Topic)); err != nil {
		return err
	}
	s.redis.ClockTTL(true)
	if err := s.redis.Start(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "tidemark-demo"); err != nil {
		return err
	}
	s.Broker, s.Redis, s.JobFile = s.kafka.ListenAddrs()[0], s.redis.Addr(), filepath.Join(s.dir, "job.yaml")
	return os.WriteFile(s.JobFile, []byte(strings.NewReplacer("BROKERS", s.Broker, "REDIS", s.Redis).Replace(jobTemplate)), 0o600)
}

// Close stops the servers and removes the job file.
func (s *Servers) Close() {
	if s.kafka != nil {
		s.kafka.Close()
	}
	s.redis.Close()
	_ = os.RemoveAll(s.dir)
}

// Introduce says what is running and how to look at it.
func (s *Servers) Introduce(w io.Writer, query string) {
	fmt.Fprintf(w, "%d events a second from %d trucks, out of order, through this query:\n\n", Fleet.Rate, Fleet.Devices)
	for line := range strings.Lines(query) {
		fmt.Fprint(w, "  ", line)
	}
	fmt.Fprintf(w, "\nEvents     kcat -C -b %s -t %s\n", s.Broker, Fleet.Topic)
	fmt.Fprintf(w, "Results    redis-cli -u redis://%s --scan --pattern 'stats:*'\n", s.Redis)
	fmt.Fprintf(w, "Status     processor status %s\n", s.JobFile)
}

// ShowResults prints each document as it lands in Redis, until the context ends.
func ShowResults(ctx context.Context, client redis.UniversalClient, w io.Writer) error {
	for after := "0"; ctx.Err() == nil; {
		streams, err := client.XRead(ctx, &redis.XReadArgs{Streams: []string{"changes", after}, Block: 200 * time.Millisecond}).Result()
		if errors.Is(err, redis.Nil) || ctx.Err() != nil {
			continue
		}
		if err != nil {
			return err
		}
		for _, change := range streams[0].Messages {
			after = change.ID
			if document, ok := change.Values["value"].(string); ok && change.Values["op"] == "upsert" {
				if err := showDocument(w, change.Values["key"], document); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func showDocument(w io.Writer, key any, document string) error {
	row := struct {
		N     int
		Mean  float64
		Final bool `json:"_final"`
	}{Final: true}
	if err := json.Unmarshal([]byte(document), &row); err != nil {
		return err
	}
	state := "so far"
	if row.Final {
		state = "final"
	}
	_, err := fmt.Fprintf(w, "%-46s n=%-5d mean=%.1f  %s\n", key, row.N, row.Mean, state)
	return err
}
