package integration

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/integration/testbed"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/value"
)

// reportCPU reports the CPU time that this process and Redis take for each unit of work, until it is stopped.
func reportCPU(b *testing.B, client *redis.Client, unit string, unitsPerLoop int) (stop func()) {
	read := func() (ours, theirs float64) {
		var usage syscall.Rusage
		testbed.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		info := client.InfoMap(b.Context(), "cpu")
		for _, item := range []string{"used_cpu_user", "used_cpu_sys"} {
			seconds, err := strconv.ParseFloat(info.Item("CPU", item), 64)
			testbed.Check(b, err)
			theirs += seconds * float64(time.Second)
		}
		return float64(usage.Utime.Nano() + usage.Stime.Nano()), theirs
	}
	oursBefore, theirsBefore := read()
	return func() {
		ours, theirs := read()
		b.ReportMetric((ours-oursBefore)/float64(b.N*unitsPerLoop), "our-ns/"+unit)
		b.ReportMetric((theirs-theirsBefore)/float64(b.N*unitsPerLoop), "redis-ns/"+unit)
	}
}

func BenchmarkRedisSink(b *testing.B) {
	const rows = 10_000
	server := realRedis(b, testbed.RedisOptions{})
	conn := redistest.Connect(b, redisAt(server.Addr))
	for _, c := range []struct {
		name, kind string
		id         []string
		devices    int
	}{
		{"new hashes", "hash", []string{"id", "end"}, rows},
		{"replaced hashes", "hash", []string{"id"}, rows},
		{"replaced json", "json", []string{"id"}, rows},
		{"100 rows a hash", "hash", []string{"id"}, rows / 100},
		{"stream", "stream", nil, rows},
	} {
		b.Run(c.name, func(b *testing.B) {
			testbed.Check(b, server.Client.FlushAll(b.Context()).Err())
			out := redissink.New(conn, "out", redissink.Options{Type: c.kind, Prefix: "stats", ID: c.id}, redisWriter, nil)
			results := &record.Results{Names: []string{"id", "end", "n", "mean"}, Rows: record.Batch{Width: 4}}
			for i := range rows {
				row := []value.Value{value.Text(fmt.Sprint("device-", i%c.devices)), value.Null, value.Bigint(int64(i)), value.Float(float64(i) / 7)}
				results.Rows.Append(row, record.RowOrder{Time: value.UnixEpoch, Offset: int64(i)})
				results.Versions = append(results.Versions, record.ResultVersion{Finality: record.Complete})
			}
			b.ReportAllocs()
			defer reportCPU(b, server.Client, "row", rows)()
			for b.Loop() {
				advanceRows(results)
				_, err := out.Write(b.Context(), results, false)
				testbed.Check(b, err)
			}
		})
	}
}

func advanceRows(results *record.Results) {
	results.First += uint64(results.Rows.Len())
	for i := range results.Versions {
		end := results.Rows.Orders[i].Time + value.Second
		results.Rows.Row(i)[1], results.Rows.Orders[i].Time, results.Versions[i].AsOf = value.Datetime(end), end, end
	}
}

func BenchmarkRedisCheckpoint(b *testing.B) {
	const megabytes = 300
	server, state := realRedis(b, testbed.RedisOptions{}), randomState(1, megabytes<<20)
	store := redisstore.New(redistest.Connect(b, redisAt(server.Addr)), "fleet")
	lease, _, err := store.Claim(b.Context(), "0", "a")
	testbed.Check(b, err)
	b.Run("save", func(b *testing.B) {
		defer reportCPU(b, server.Client, "MiB", megabytes)()
		for b.Loop() {
			state[0].Bytes[0]++ // or it would not be written again
			testbed.Check(b, lease.Save(b.Context(), 0, state))
		}
	})
	b.Run("load", func(b *testing.B) {
		defer reportCPU(b, server.Client, "MiB", megabytes)()
		for b.Loop() {
			_, _, err := store.Claim(b.Context(), "0", "a")
			testbed.Check(b, err)
		}
	})
}
