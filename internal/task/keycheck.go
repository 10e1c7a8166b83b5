package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/retry"
	"tidemark/internal/stream"
)

const (
	// sampledKeys is how many keys a job's tasks compare between them, and minSampledKeys the least share of one.
	sampledKeys    = 1 << 16
	minSampledKeys = 256
	keysPerCall    = 1000
)

// KeyPlacements is where a run's tasks, on whatever instance, tell each other which keys they have seen.
type KeyPlacements interface {
	// PlaceKeys notes, for at most ttl, that keys with these digests were seen on a partition. It gives the index
	// of the first that was seen on another, and that partition; or -1.
	PlaceKeys(ctx context.Context, partition int32, digests []string, ttl time.Duration) (index int, other int32, err error)
}

// keySampleSize is how many keys the task watches, or 0 if none can be on two partitions.
func (t *attempt) keySampleSize() int {
	partitions := int(t.runMetadata.Partitions[0])
	if !t.plan.KeyTrusted || t.deps.Keys == nil || partitions < 2 {
		return 0
	}
	return max(sampledKeys/partitions, minSampledKeys)
}

// checkKeys fails if another task has seen one of this task's new keys. It judges by where keys are, and not
// by where some partitioner would put them, so it suits every producer.
func (t *attempt) checkKeys() error {
	for keys := range slices.Chunk(t.engine.TakeSampledKeys(), keysPerCall) {
		digests := make([]string, len(keys))
		for i, key := range keys {
			digests[i] = key.Digest
		}
		index, other := -1, int32(0)
		err := t.retry("comparing keys with the other tasks", func(ctx context.Context) (err error) {
			index, other, err = t.deps.Keys.PlaceKeys(ctx, t.id.number(), digests, stream.KeySamplePeriod.Duration())
			return err
		})
		if err != nil {
			return err
		}
		if index >= 0 {
			// Added partitions move keys too, and then the setting is not at fault.
			if err := t.checkPartitions(); err != nil {
				return err
			}
			return retry.Permanent(fmt.Errorf("the partition_key of %s is wrong: the key %q is on partitions %d and %d, so each task sees only "+
				"some of its events. Remove partition_key (repartition: N scales without it), then run `processor reset` and start the job again",
				keys[index].Inputs, keys[index].Text, min(other, t.id.number()), max(other, t.id.number())))
		}
	}
	return nil
}
