//go:build unix

package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/record"
)

// BenchmarkAgainstFranzGo times what this package does itself, beside the library's way, on a response of 1 MB.
// It reports the process's CPU time, because much of the library's cost falls on the garbage collector.
func BenchmarkAgainstFranzGo(b *testing.B) {
	defer runtime.KeepAlive(make([]byte, 48<<20)) // stands for a job's heap, so that collections are as rare as there
	for _, size := range []int{230, 1000} {
		records := 1 << 20 / size
		batches := encodeBatch(0, 0, compressedBy(kgo.NoCompression()), numbered(records, size)...)
		part := kmsg.FetchResponseTopicPartition{HighWatermark: int64(records), RecordBatches: batches}
		response := kmsg.FetchResponse{Version: 11, Topics: []kmsg.FetchResponseTopic{{Topic: "in", Partitions: []kmsg.FetchResponseTopicPartition{part}}}}
		frame := response.AppendTo(make([]byte, 8))
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		socket, sp := bufio.NewReader(nil), new(batchSplitter)
		var messages []record.Message
		run := func(name string, once func() (whole bool)) {
			b.Run(fmt.Sprint(size, "-bytes/", name), func(b *testing.B) {
				for range 200 { // a job has long since faulted in its heap
					socket.Reset(bytes.NewReader(frame))
					once()
				}
				before := cpuNanoseconds(b)
				for b.Loop() {
					if socket.Reset(bytes.NewReader(frame)); !once() {
						b.Fatal("some records are missing")
					}
				}
				b.ReportMetric(float64(cpuNanoseconds(b)-before)/float64(b.N*records), "cpu-ns/record")
			})
		}
		run("response/tidemark", func() bool {
			got, err := readResponse(socket, response.Version)
			defer got.release()
			return err == nil && len(got.parts[0].batches) == len(batches)
		})
		run("response/franz-go", func() bool {
			fresh, got := make([]byte, len(frame)), kmsg.FetchResponse{Version: response.Version}
			_, err := io.ReadFull(socket, fresh)
			return err == nil && got.ReadFrom(fresh[8:]) == nil && len(got.Topics[0].Partitions[0].RecordBatches) == len(batches)
		})
		run("batches/tidemark", func() bool {
			sp.next = 0
			return splitAll(sp, batches, func(*chunk) {}) == int64(records)
		})
		run("batches/franz-go", func() bool {
			fresh := newBuffer(len(batches)) // as splitAll copies them
			defer fresh.release()
			copied := part
			copied.RecordBatches = fresh.bytes[:copy(fresh.bytes, batches)]
			parsed, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &copied, kgo.DefaultDecompressor(), nil)
			messages = messages[:0]
			for _, r := range parsed.Records {
				messages = append(messages, record.Message{Offset: r.Offset, Payload: r.Value, Key: r.Key})
			}
			return len(messages) == records
		})
	}
}

func cpuNanoseconds(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}
