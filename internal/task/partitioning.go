package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/record"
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

// partitioning checks that partitions and keys are still where the task's results assume them to be.
type partitioning struct {
	*scope
	readers *readers
}

// checkPartitions fails if an input has gained a partition. The ops that are not yet in the journal may have moved
// the watermark past that partition's events, so the task drops them by restoring, and opens the partition first.
func (p *partitioning) checkPartitions() error {
	// What a journal holds was checked when it was written, and a sender or a gatherer has one partition for life.
	if p.spec.Bounded || p.finishing || p.id.Sends() || p.id.Kind == Gatherer {
		return nil
	}
	partitions, err := p.readers.log.Partitions(p.working)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(p.id.concerns(p.plan, partitions), func(partition record.InputPartition) bool { return !p.readers.knows(partition) }) {
		return errNewPartitions
	}
	return p.checkKeyedPartitions(partitions)
}

// checkKeyedPartitions fails if the shape rests on a partition_key, and a key's events may be in two tasks.
func (p *partitioning) checkKeyedPartitions(partitions []record.InputPartition) error {
	const advice = "remove partition_key, or use repartition, so that Tidemark groups the keys itself"
	if !p.plan.KeyTrusted || p.finishing {
		return nil
	}
	if uneven := unevenTopics(p.plan, partitions); uneven != "" {
		return retry.Permanent(fmt.Errorf("%s, so equal keys do not meet: %s, and set `revision: %d` if the job has run", uneven, advice, max(p.spec.Revision, 1)+1))
	}
	counts := partitionCounts(len(p.plan.Inputs), partitions)
	for i, count := range counts {
		name := p.plan.Inputs[i].Alias
		if count != p.metadata.Partitions[i] {
			return retry.Permanent(fmt.Errorf("input %s went from %d to %d partitions, so its keys have moved: %s, and set `revision: %d`",
				name, p.metadata.Partitions[i], count, advice, max(p.spec.Revision, 1)+1))
		}
		if count != counts[0] {
			return retry.Permanent(fmt.Errorf("input %s has %d partitions and %s has %d, so equal keys do not meet: %s",
				p.plan.Inputs[0].Alias, counts[0], name, count, advice))
		}
	}
	return nil
}

// keySampleSize is how many keys the task watches, or 0 if none can be on two partitions.
func (p *partitioning) keySampleSize() int {
	partitions := int(p.metadata.Partitions[0])
	if !p.plan.KeyTrusted || p.deps.Keys == nil || partitions < 2 {
		return 0
	}
	return max(sampledKeys/partitions, minSampledKeys)
}

// checkKeys fails if another task has seen one of this task's new keys. It judges by where keys are, and not
// by where some partitioner would put them, so it suits every producer.
func (p *partitioning) checkKeys() error {
	for keys := range slices.Chunk(p.engine.TakeSampledKeys(), keysPerCall) {
		digests := make([]string, len(keys))
		for i, key := range keys {
			digests[i] = key.Digest
		}
		index, other := -1, int32(0)
		err := p.retry("comparing keys with the other tasks", func(ctx context.Context) (err error) {
			index, other, err = p.deps.Keys.PlaceKeys(ctx, p.id.number(), digests, stream.KeySamplePeriod.Duration())
			return err
		})
		if err != nil {
			return err
		}
		if index >= 0 {
			// Added partitions move keys too, and then the setting is not at fault.
			if err := p.checkPartitions(); err != nil {
				return err
			}
			return retry.Permanent(fmt.Errorf("the partition_key of %s is wrong: the key %q is on partitions %d and %d, so each task sees only "+
				"some of its events. Remove partition_key (repartition: N scales without it), then run `processor reset` and start the job again",
				keys[index].Inputs, keys[index].Text, min(other, p.id.number()), max(other, p.id.number())))
		}
	}
	return nil
}
