package integration

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"tidemark/integration/testbed"
	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/credential"
	"tidemark/internal/redisconn"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
)

func refusedConnection(t *testing.T, cfg redisconn.Options) error {
	_, err := redisconn.Connect(t.Context(), cfg, slog.New(slog.DiscardHandler))
	return err
}

const jobUser = "job"

// documentedUser gives server arguments for a user with the commands that the manual lists, and two that tests read with.
func documentedUser(t *testing.T) []string {
	manual, err := os.ReadFile("../docs/redis.md")
	testbed.Check(t, err)
	args := []string{"--user", jobUser, "on", ">" + testbed.Password, "~*", "+xlen", "+object"}
	_, rules, _ := strings.Cut(string(manual), "ACL SETUSER")
	for _, rule := range regexp.MustCompile(`\s\+[a-z|]+`).FindAllString(rules, -1) {
		args = append(args, strings.TrimSpace(rule))
	}
	return args
}

func TestRedisWithTLSAndUsers(t *testing.T) {
	server := realRedis(t, testbed.RedisOptions{TLS: true, ACL: true, Args: documentedUser(t)})
	trust := &credential.TLS{CAFile: server.Certificates.CAFile}
	url := func(scheme, user, address string) credential.Secret {
		return credential.Secret(scheme + "://" + user + ":" + testbed.Password + "@" + address)
	}
	expectRedisError(t, refusedConnection(t, redisAt(server.Addr)), true, "put the password in the URL")
	expectRedisError(t, refusedConnection(t, redisconn.Options{URL: url("redis", "nobody", server.Addr)}), true, "check the user and password")
	expectRedisError(t, refusedConnection(t, redisconn.Options{URL: url("rediss", testbed.User, server.TLSAddr)}), true, "CA file")
	expectRedisError(t, refusedConnection(t, redisconn.Options{URL: url("redis", testbed.User, server.TLSAddr)}), false, "rediss://")

	conn := redistest.Connect(t, redisconn.Options{URL: url("rediss", jobUser, server.TLSAddr), TLS: trust})
	task := startRedisTask(t, conn)
	task.round(t)
	task.round(t)
	task.finish(t)

	testbed.Check(t, server.Client.ACLSetUser(t.Context(), jobUser, "-pexpire").Err())
	expectRedisError(t, writeRound(t, redissink.New(conn, "out", redisHashes, redisWriter, nil), 3, taskRows), true, "PEXPIRE")
	expectRound(t, server.Client, 2)
}

func TestRedisEvictionIsRefusedUnlessAccepted(t *testing.T) {
	cfg := redisAt(realRedis(t, testbed.RedisOptions{Args: []string{"--maxmemory-policy", "allkeys-lru"}}).Addr)
	expectRedisError(t, refusedConnection(t, cfg), true, "allkeys-lru")
	cfg.AcceptEviction = true
	redistest.Connect(t, cfg)
}

func TestRedisLosesRepliesScriptsAndWrites(t *testing.T) {
	server, ctx := realRedis(t, testbed.RedisOptions{}), t.Context()
	conn := redistest.Connect(t, redisAt(server.Proxy.Addr))
	task := startRedisTask(t, conn)
	task.round(t)
	for _, s := range task.sinks {
		testbed.Check(t, s.Verify(ctx)) // leaves an open connection, whose next reply is lost
		testbed.Check(t, server.Proxy.LoseReplies())
		short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		_, err := s.Write(short, roundOfRows(2, taskRows), true)
		cancel()
		expectRedisError(t, err, false, "")
		testbed.Check(t, server.Proxy.Heal())
	}
	testbed.Check(t, server.Client.ScriptFlush(ctx).Err())
	task.round(t)

	testbed.Check(t, server.Client.Save(ctx).Err())
	task.round(t)
	testbed.Check(t, server.Restart(ctx))
	for _, s := range task.sinks {
		expectEventually(t, sink.ErrRolledBack, func() error { return s.Verify(ctx) })
	}
	expectEventually(t, checkpoint.ErrFenced, func() error { return task.lease.Append(ctx, 4, nil) })
	task.rounds = 2
	task.finish(t)
}

func expectEventually(t *testing.T, want error, attempt func() error) {
	t.Helper()
	testbed.Eventually(t, func() error {
		err := attempt()
		if err == nil {
			t.Fatalf("the call succeeded; want %v", want)
		}
		if errors.Is(err, want) {
			return nil
		}
		return err
	})
}

func TestRedisKeyOfAnotherType(t *testing.T) {
	server := realRedis(t, testbed.RedisOptions{})
	conn := redistest.Connect(t, redisAt(server.Addr))
	for _, kind := range []string{"hash", "json", "sorted_set", "stream"} {
		cfg := redissink.Options{Type: kind, Prefix: kind, ID: []string{"id"}}
		if kind == "sorted_set" {
			cfg.Member, cfg.Score = cfg.ID, "round"
		}
		testbed.Check(t, server.Client.LPush(t.Context(), kind+":d}1", "x").Err())
		rejected, err := redissink.New(conn, kind, cfg, redisWriter, nil).Write(t.Context(), roundOfRows(1, 3), false)
		keys := server.Client.Keys(t.Context(), kind+":*").Val()
		if err != nil || len(rejected) != 1 || rejected[0].Row != 1 || len(keys) != 3 {
			t.Errorf("%s: rejected %v and left %v: %v", kind, rejected, keys, err)
		}
	}
}

// The journal fills Redis, so only a checkpoint can free it.
func TestFullRedisRecovers(t *testing.T) {
	server, ctx := realRedis(t, testbed.RedisOptions{Args: []string{"--maxmemory", "24mb"}}), t.Context()
	conn := redistest.Connect(t, redisAt(server.Addr))
	store, out := redisstore.New(conn, "fleet"), redissink.New(conn, "out", redisHashes, redisWriter, nil)
	testbed.Check(t, writeRound(t, out, 1, taskRows))
	lease, _, err := store.Claim(ctx, "0", "a")
	testbed.Check(t, err)
	for seq := uint64(1); seq <= 12; seq++ {
		testbed.Check(t, lease.Append(ctx, seq, randomState(1, 1<<20)[0].Bytes))
	}
	testbed.Check(t, server.Client.ConfigSet(ctx, "maxmemory", "12mb").Err())

	expectRedisError(t, lease.Append(ctx, 13, nil), false, "OOM")
	expectRedisError(t, writeRound(t, out, 2, taskRows), false, "OOM")
	expectRound(t, server.Client, 1)
	lease, _, err = store.Claim(ctx, "0", "b")
	testbed.Check(t, errors.Join(err, out.Verify(ctx), store.Report(ctx, "0", []byte("blocked"))))
	expectRedisError(t, lease.Save(ctx, 12, randomState(1, 20<<20)), false, "OOM")
	testbed.Check(t, lease.Save(ctx, 12, randomState(1, 2<<20)))
	persist(t, func() error { return writeRound(t, out, 2, taskRows) })
	expectRound(t, server.Client, 2)
}
