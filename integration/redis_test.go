package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/integration/testbed"
	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/credential"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

var (
	redisWriter = sink.Writer{Job: "fleet", Run: "fleet", Task: "0", Owner: "a", Generation: value.UnixEpoch}
	redisHashes = redissink.Options{Type: "hash", Prefix: "stats", ID: []string{"id"}, TTL: time.Hour}
)

func redisAt(address string) redisconn.Options {
	return redisconn.Options{URL: credential.Secret("redis://" + address)}
}

// realRedis starts a server that never falls back to miniredis.
func realRedis(t testing.TB, options testbed.RedisOptions) *testbed.Redis {
	testbed.Check(t, testbed.CheckDocker())
	return testbed.Start(t, testbed.StartRedis, options)
}

// roundOfRows gives one row for each of count ids, later in time and position with each round.
func roundOfRows(round, count int) *record.Results {
	results := &record.Results{Names: []string{"id", "round"}, Rows: record.Batch{Width: 2}, First: uint64(round * count)}
	at := value.UnixEpoch + value.Time(round)*value.Second
	for id := range count {
		results.Rows.Append([]value.Value{value.Text(fmt.Sprint("d}", id)), value.Bigint(int64(round))}, record.RowOrder{Time: at})
		results.Versions = append(results.Versions, record.ResultVersion{AsOf: at, Finality: record.Complete})
	}
	return results
}

func writeRound(t *testing.T, s sink.Sink, round, count int) error {
	rejected, err := s.Write(t.Context(), roundOfRows(round, count), true)
	if len(rejected) > 0 {
		return retry.Permanent(errors.New(rejected[0].Reason))
	}
	return err
}

// persist retries as the runner does.
func persist(t *testing.T, attempt func() error) {
	t.Helper()
	testbed.Eventually(t, func() error {
		err := attempt()
		if retry.IsPermanent(err) || errors.Is(err, checkpoint.ErrFenced) || errors.Is(err, sink.ErrRolledBack) {
			t.Fatal(err)
		}
		return err
	})
}

func expectRound(t *testing.T, client redis.UniversalClient, round int) {
	t.Helper()
	hashes, err := testbed.ReadHashes(t.Context(), client, "stats:")
	testbed.Check(t, err)
	for key, hash := range hashes {
		if hash["round"] != fmt.Sprint(round) {
			t.Fatalf("%s is %v, not of round %d", key, hash, round)
		}
	}
	if len(hashes) != taskRows {
		t.Fatalf("found %d documents, not %d", len(hashes), taskRows)
	}
}

func expectRedisError(t *testing.T, err error, permanent bool, cause string) {
	t.Helper()
	if err == nil || retry.IsPermanent(err) != permanent || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v; want an error that names %q, permanent: %t", err, cause, permanent)
	}
	if strings.Contains(err.Error(), testbed.Password) {
		t.Fatalf("%v shows the password", err)
	}
}

func randomState(seed byte, size int) []state.Segment {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return []state.Segment{{Bytes: data}}
}

// redisTask writes every type of output, and a checkpoint, in each round.
type redisTask struct {
	conn   *redisconn.Conn
	store  *redisstore.Store
	lease  checkpoint.Lease
	sinks  []sink.Sink
	rounds int
}

const taskRows = 300

func startRedisTask(t *testing.T, conn *redisconn.Conn) *redisTask {
	task := &redisTask{conn: conn, store: redisstore.New(conn, "fleet")}
	var err error
	task.lease, _, err = task.store.Claim(t.Context(), "0", "a")
	testbed.Check(t, err)
	writer := redisWriter
	writer.Journaled = func() uint64 { return uint64(max(task.rounds-1, 0)) }
	never := func(value.Value) (bool, error) { return false, nil }
	for name, cfg := range map[string]redissink.Options{
		"hash":    redisHashes,
		"merge":   {Type: "hash", Prefix: "merged", ID: []string{"id"}, Merge: true},
		"json":    {Type: "json", Prefix: "{json}", ID: []string{"id"}, Changes: &redissink.Changes{Stream: "{json}-changes", Values: true}},
		"ranking": {Type: "sorted_set", Prefix: "top", Member: []string{"id"}, Score: "round", TTL: time.Hour},
		"indexed": {Type: "hash", Prefix: "{by}", ID: []string{"id"}, TTL: time.Hour, Index: &redissink.Index{Prefix: "{by}-index", By: []string{"id"}}},
		"capped":  {Type: "sorted_set", Prefix: "few", Member: []string{"id"}, Score: "round", TTL: time.Hour, MaxLen: 10},
		"log":     {Type: "stream", Prefix: "log"},
		"logs":    {Type: "stream", Prefix: "logs", ID: []string{"id"}, TTL: time.Hour, MaxLen: 1000},
	} {
		task.sinks = append(task.sinks, redissink.New(conn, name, cfg, writer, never))
	}
	return task
}

func (task *redisTask) round(t *testing.T) {
	t.Helper()
	task.rounds++
	seq := uint64(task.rounds)
	for _, s := range task.sinks {
		persist(t, func() error { return writeRound(t, s, task.rounds, taskRows) })
	}
	letters := redissink.NewDeadLetters(task.conn, "fleet")
	persist(t, func() error {
		return letters.For(redisWriter).Append(t.Context(), "in", seq, make([]record.DeadLetter, 1))
	})
	persist(t, func() error { return task.lease.Append(t.Context(), seq, nil) })
	for _, s := range task.sinks {
		persist(t, func() error { return s.Verify(t.Context()) })
	}
	persist(t, func() error { return task.lease.Save(t.Context(), seq, randomState(byte(seq), 1<<20+1)) })
}

// finish checks that every round is there once, and that forgetting the run leaves only results and dead letters.
func (task *redisTask) finish(t *testing.T) {
	t.Helper()
	ctx, client, rounds := t.Context(), task.conn.Client, int64(task.rounds)
	expectRound(t, client, task.rounds)
	for stream, want := range map[string]int64{
		"log": rounds * taskRows, "{json}-changes": rounds * taskRows, "logs:d}7": rounds, "tidemark:fleet:dead-letters": rounds,
	} {
		if got := client.XLen(ctx, stream).Val(); got != want {
			t.Errorf("%s has %d entries, not %d", stream, got, want)
		}
	}
	if score, encoding := client.ZScore(ctx, "top", "d}7").Val(), client.ObjectEncoding(ctx, "stats:d}7").Val(); score != float64(rounds) || encoding != "listpack" {
		t.Errorf("the score is %v, and a hash is a %s", score, encoding)
	}
	if listed, kept := client.ZRange(ctx, "{by}-index:d}7", 0, -1).Val(), len(client.ZRange(ctx, "few", 0, -1).Val()); len(listed) != 1 || listed[0] != "{by}:d}7" || kept != 10 {
		t.Errorf("the index lists %q, and the capped set has %d members", listed, kept)
	}
	if records, err := task.conn.ReadHashes(ctx, "merged", 1<<30); err != nil || len(records) != taskRows {
		t.Errorf("read %d hashes as reference data: %v", len(records), err)
	}
	_, stored, err := task.store.Claim(ctx, "0", "b")
	if err != nil || !reflect.DeepEqual(stored.State, randomState(byte(rounds), 1<<20+1)) {
		t.Errorf("the state did not come back: %v", err)
	}
	for _, s := range task.sinks {
		s.Close()
	}
	testbed.Check(t, errors.Join(task.store.PutBlob(ctx, "d", []byte{1}), task.store.Forget(ctx), redissink.ForgetPositions(ctx, task.conn, "fleet")))
	if litter, err := testbed.ReadHashes(ctx, client, "tidemark:fleet:"); err != nil || len(litter) > 0 {
		t.Errorf("%d hashes are left: %v", len(litter), err)
	}
}
