package upgrade

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// image is all that a job has written to its servers. Redis's keys are kept as the commands that make
// them, so that they load into any version of Redis.
type image struct {
	Redis  [][][]byte
	Topics map[string]map[int32][]storedRecord
	Groups map[string][]storedOffset
}

type storedOffset struct {
	Topic, Metadata string
	Partition       int32
	At              int64
}

type storedRecord struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

func capture(t *testing.T, j *fleet.Job) image {
	ctx := t.Context()
	im := image{Topics: map[string]map[int32][]storedRecord{}, Groups: map[string][]storedOffset{}}
	for _, key := range slices.Sorted(slices.Values(j.Redis.Keys(ctx, "*").Val())) {
		im.captureKey(t, j.Redis, key)
	}
	topics, err := j.Kafka.Admin.ListTopics(ctx)
	testbed.Check(t, err)
	for _, topic := range topics.Names() {
		if strings.Contains(topic, j.Name) && topic != j.Name {
			im.captureTopic(t, j.Kafka, topic)
		}
	}
	groups, err := j.Kafka.Admin.ListGroups(ctx)
	testbed.Check(t, err)
	for _, group := range groups.Groups() {
		if strings.HasPrefix(group, j.Name) {
			offsets, err := j.Kafka.Admin.FetchOffsets(ctx, group)
			testbed.Check(t, err)
			for _, o := range offsets.Sorted() {
				im.Groups[group] = append(im.Groups[group], storedOffset{o.Topic, o.Metadata, o.Partition, o.At})
			}
		}
	}
	return im
}

func (im *image) captureKey(t *testing.T, client redis.UniversalClient, key string) {
	ctx := t.Context()
	add := func(command string, args ...string) {
		words := [][]byte{[]byte(command), []byte(key)}
		for _, arg := range args {
			words = append(words, []byte(arg))
		}
		im.Redis = append(im.Redis, words)
	}
	switch kind := client.Type(ctx, key).Val(); kind {
	case "string":
		add("SET", client.Get(ctx, key).Val())
	case "list":
		add("RPUSH", client.LRange(ctx, key, 0, -1).Val()...)
	case "set":
		add("SADD", client.SMembers(ctx, key).Val()...)
	case "hash":
		add("HSET", pairs(client.HGetAll(ctx, key).Val())...)
	case "zset":
		for _, z := range client.ZRangeWithScores(ctx, key, 0, -1).Val() {
			score, _ := json.Marshal(z.Score)
			add("ZADD", string(score), z.Member.(string))
		}
	case "stream":
		for _, entry := range client.XRange(ctx, key, "-", "+").Val() {
			add("XADD", append([]string{entry.ID}, pairs(entry.Values)...)...)
		}
	default:
		t.Fatalf("%s is a %s", key, kind)
	}
	if client.TTL(ctx, key).Val() > 0 {
		add("EXPIRE", "86400")
	}
}

func pairs[V any](fields map[string]V) (words []string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		words = append(words, name, any(fields[name]).(string))
	}
	return words
}

func (im *image) captureTopic(t *testing.T, kafka *testbed.Kafka, topic string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	testbed.Check(t, err)
	defer client.Close()
	im.Topics[topic] = map[int32][]storedRecord{}
	for {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		records := client.PollFetches(ctx).Records()
		if cancel(); len(records) == 0 {
			return
		}
		for _, r := range records {
			im.Topics[topic][r.Partition] = append(im.Topics[topic][r.Partition], storedRecord{r.Key, r.Value, r.Headers})
		}
	}
}

func (im *image) restore(t *testing.T, j *fleet.Job) {
	ctx := t.Context()
	_, err := j.Redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, words := range im.Redis {
			var args []any
			for _, word := range words {
				args = append(args, string(word))
			}
			pipe.Do(ctx, args...)
		}
		return nil
	})
	testbed.Check(t, err)
	for topic, partitions := range im.Topics {
		if strings.HasPrefix(topic, "tidemark.") {
			testbed.Check(t, j.Kafka.CreateTopic(ctx, topic, len(partitions)))
		}
		var records []*kgo.Record
		for partition, stored := range partitions {
			for _, r := range stored {
				records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: r.Key, Value: r.Value, Headers: r.Headers})
			}
		}
		j.Produce(records...)
	}
	for group, stored := range im.Groups {
		var offsets kadm.Offsets
		for _, o := range stored {
			offsets.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: o.At, LeaderEpoch: -1, Metadata: o.Metadata})
		}
		testbed.Eventually(t, func() error { return j.Kafka.Admin.CommitAllOffsets(ctx, group, offsets) })
	}
}

// save never replaces a file: what a release stored does not change.
func (im *image) save(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	testbed.Check(t, err)
	zipped := gzip.NewWriter(file)
	testbed.Check(t, errors.Join(json.NewEncoder(zipped).Encode(im), zipped.Close(), file.Close()))
}

func loadImage(t *testing.T, path string) (im image) {
	file, err := os.Open(path)
	testbed.Check(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	testbed.Check(t, err)
	testbed.Check(t, json.NewDecoder(unzipped).Decode(&im))
	return im
}
