package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// TestLargeRecordsAreReadOneAtATime fetches, in a few KB, records that together decode to many times the limit.
func TestLargeRecordsAreReadOneAtATime(t *testing.T) {
	const limit, partitions, records = 8 << 20, 3, 40
	usual := memoryLimit
	memoryLimit = func() int64 { return limit }
	t.Cleanup(func() { memoryLimit = usual })
	elements := func(offset int64) int { return []int{1, 300, 300, 1, 100_000, 2}[offset%6] }
	r := newRig(t, partitions)
	newDecoder, err := formats.New(format.Options{}, [][]string{{"n"}, {"a"}})
	check(t, err)
	r.use(Input{Cluster: r.cluster, Topic: "in", NewDecoder: newDecoder, Width: 2})
	producer := kafkatest.Client(t, r.cluster, kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(16<<20))
	var values []string
	for n := range int64(records) {
		values = append(values, fmt.Sprintf(`{"n":%d,"a":[0%s]}`, n, strings.Repeat(",0", elements(n)-1)))
	}
	var inputPartitions []record.InputPartition
	for partition := range int32(partitions) {
		kafkatest.Produce(t, producer, "in", partition, values...)
		inputPartitions = append(inputPartitions, r.open(partition, 0))
	}
	var next [partitions]int64
	for turn := 0; next != [...]int64{records, records, records}; turn++ {
		partitionReader := inputPartitions[turn%partitions]
		if next[partitionReader.Partition] == records {
			continue
		}
		c, err := r.log.Next(t.Context(), []record.InputPartition{partitionReader}, kafkatest.Patience)
		if c == nil {
			t.Fatal(err)
		}
		for i, message := range c.Events.Messages {
			want, row := next[partitionReader.Partition], c.Events.Values[2*i:]
			if message.Offset != want || row[0].Bigint() != want || len(row[1].Elements()) != elements(want) {
				t.Fatalf("offset %d holds %v and %d elements, want event %d", message.Offset, row[0], len(row[1].Elements()), want)
			}
			next[partitionReader.Partition]++
		}
		if c.Next != next[partitionReader.Partition] {
			t.Fatalf("the chunk ends at %d, and its messages at %d", c.Next, next[partitionReader.Partition])
		}
		if c.Release != nil {
			c.Release()
		}
		if ahead := r.decodedAhead(); ahead > limit/8 {
			t.Fatalf("%d bytes of values wait in the lanes", ahead)
		}
	}
}

func (r *rig) decodedAhead() (bytes int) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	for _, pr := range r.log.partitions {
		for _, c := range pr.chunks {
			if c.decoded {
				bytes += value.Array(c.Events.Values).Size()
			}
		}
	}
	return bytes
}

func TestALargeBatchIsHeldInPieces(t *testing.T) {
	usual := memoryLimit
	memoryLimit = func() int64 { return 4 << 20 }
	t.Cleanup(func() { memoryLimit = usual })
	values := numbered(400, 5000)
	sp, next, permits := &batchSplitter{}, int64(0), 0
	splitAll(sp, encodeBatch(0, 0, compressedBy(kgo.ZstdCompression()), values...), func(c *chunk) {
		for _, m := range c.Events.Messages {
			if m.Offset != next || string(m.Payload) != values[next] {
				t.Fatalf("offset %d holds %.20s, want event %d", m.Offset, m.Payload, next)
			}
			next++
		}
		if memoryIsTight(0) {
			t.Fatalf("%d bytes are held", bytesInUse.Load())
		}
		if sp.waitsForPermit() {
			sp.hasPermit = true
			permits++
		}
	})
	if next != int64(len(values)) || permits < 2 {
		t.Errorf("%d records in %d turns", next, permits)
	}
}
