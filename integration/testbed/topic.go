package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// CreateTopic makes a topic and waits until its partitions answer. Settings read like "cleanup.policy=compact".
func (k *Kafka) CreateTopic(ctx context.Context, topic string, partitions int, settings ...string) error {
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	const defaultReplicas = -1
	if _, err := k.Admin.CreateTopic(ctx, int32(partitions), defaultReplicas, configs, topic); err != nil {
		return fmt.Errorf("creating topic %s: %w", topic, err)
	}
	// The client may remember a deleted topic of the same name, and would refuse to produce to this one.
	k.Client.PurgeTopicsFromClient(topic)
	return await(ctx, func() error {
		ends, err := k.Admin.ListEndOffsets(ctx, topic)
		return errors.Join(err, ends.Error())
	})
}

// Produce writes the records and waits for their acknowledgement. Each names its topic and partition.
func (k *Kafka) Produce(ctx context.Context, records ...*kgo.Record) error {
	return k.Client.ProduceSync(ctx, records...).FirstErr()
}

// Kcat writes a record for each line through kcat, a client that shares no code with ours.
// The error matches [exec.ErrNotFound] if kcat is not installed.
func (k *Kafka) Kcat(ctx context.Context, topic string, partition int, lines []byte) error {
	kcat := exec.CommandContext(ctx, "kcat", "-P", "-b", k.Addr, "-t", topic, "-p", strconv.Itoa(partition),
		"-X", "enable.idempotence=true") // keeps the order through retries
	kcat.Stdin = bytes.NewReader(lines)
	_, err := runToEnd(kcat)
	return err
}
