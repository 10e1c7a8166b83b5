package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

const (
	partitions = 4
	sendEvery  = 50 * time.Millisecond
	// maxDelay is how long a reading may take to reach Kafka, which puts events out of order.
	maxDelay = 800 * value.Millisecond
)

// Generator makes up fleet telemetry.
type Generator struct {
	Topic   string
	Rate    int // events a second
	Devices int
}

// CreateTopic makes the generator's topic unless it exists.
func (g Generator) CreateTopic(ctx context.Context, cluster *kafkaconn.Cluster) error {
	_, err := cluster.Admin().CreateTopic(ctx, partitions, -1, nil, g.Topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating topic %s: %w", g.Topic, err)
	}
	return nil
}

// Run produces events until the context ends.
func (g Generator) Run(ctx context.Context, cluster *kafkaconn.Cluster) error {
	client, err := cluster.NewClient(kgo.DefaultProduceTopic(g.Topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	began := time.Now()
	for sent := 0; retry.Sleep(ctx, sendEvery) == nil; {
		var records []*kgo.Record
		for due := int(time.Since(began).Seconds() * float64(g.Rate)); sent < due && len(records) < g.Rate; sent++ {
			records = append(records, kgo.SliceRecord(g.event()))
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("producing to %s: %w", g.Topic, err)
		}
	}
	return nil
}

func (g Generator) event() []byte {
	device := rand.N(g.Devices)
	return fmt.Appendf(nil, `{"deviceId":"truck-%d","ts":"%s","temperature":%.1f,"speed":%d}`,
		device+1, value.TimeOf(time.Now())-rand.N(maxDelay), float64(60+10*(device%4))+3*rand.NormFloat64(), rand.N(110))
}
