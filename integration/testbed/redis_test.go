package testbed

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// fill writes hashes under "doc:" and returns their columns.
func fill(t *testing.T, client redis.UniversalClient, count int) Hashes {
	t.Helper()
	written, pipeline := Hashes{}, client.Pipeline()
	for i := range count {
		key := fmt.Sprint("doc:", i)
		written[key] = map[string]string{"n": fmt.Sprint(i)}
		pipeline.HSet(t.Context(), key, "n", i, "_stamp", "x")
	}
	_, err := pipeline.Exec(t.Context())
	Check(t, err)
	return written
}

func expectHashes(t *testing.T, client redis.UniversalClient, prefix string, want Hashes) {
	t.Helper()
	Eventually(t, func() error {
		got, err := ReadHashes(t.Context(), client, prefix)
		if err == nil && !reflect.DeepEqual(got.Columns(), want) {
			return fmt.Errorf("read %d hashes that differ from the %d wanted", len(got), len(want))
		}
		return err
	})
}

func TestReadHashesTakesThePrefixLiterally(t *testing.T) {
	server := Start(t, StartRedis, RedisOptions{})
	written := fill(t, server.Client, 2500)
	Check(t, server.Client.Set(t.Context(), "doc:text", "not a hash", 0).Err())
	expectHashes(t, server.Client, "doc:", written)
	expectHashes(t, server.Client, "d?c:", Hashes{})
}

func TestRedisRestartsEmptyOrFromItsLastSave(t *testing.T) {
	server, ctx := Start(t, StartRedis, RedisOptions{}), t.Context()
	fill(t, server.Client, 1)
	Check(t, server.Restart(ctx))
	expectHashes(t, server.Client, "doc:", Hashes{})

	saved := fill(t, server.Client, 1)
	Check(t, server.Client.Save(ctx).Err())
	fill(t, server.Client, 2)
	Check(t, server.Restart(ctx))
	expectHashes(t, server.Client, "doc:", saved)
}

func TestRedisWithTLSAndACL(t *testing.T) {
	server, ctx := Start(t, StartRedis, RedisOptions{TLS: true, ACL: true, Args: []string{"--maxmemory", "1"}}), t.Context()
	config, err := server.Certificates.ClientConfig()
	Check(t, err)
	stranger := server.connectRedis(&redis.Options{Addr: server.TLSAddr, TLSConfig: config})
	if err := stranger.Ping(ctx).Err(); !redis.IsAuthError(err) {
		t.Errorf("without a login: %v", err)
	}
	user := server.connectRedis(&redis.Options{Addr: server.TLSAddr, TLSConfig: config, Username: User, Password: Password})
	if err := user.Set(ctx, "key", 1, 0).Err(); !redis.IsOOMError(err) {
		t.Errorf("writing past maxmemory: %v", err)
	}
}

func TestProxyLosesRepliesButNotRequests(t *testing.T) {
	server, ctx := Start(t, StartRedis, RedisOptions{}), t.Context()
	client := server.connectRedis(&redis.Options{Addr: server.Proxy.Addr, MaxRetries: -1})
	ping := func() error { return client.Ping(ctx).Err() }
	for name, fault := range map[string]func() error{
		"lost":    server.Proxy.LoseReplies,
		"delayed": func() error { return server.Proxy.DelayReplies(2 * time.Second) },
	} {
		Eventually(t, ping)
		Check(t, fault())
		if client.WithTimeout(200*time.Millisecond).Set(ctx, name, 1, 0).Err() == nil {
			t.Errorf("a %s reply arrived", name)
		}
		Eventually(t, func() error { return server.Client.Get(ctx, name).Err() })
		Check(t, server.Proxy.Heal())
	}
	Eventually(t, ping)
}

func TestSentinelFailsOverWithItsData(t *testing.T) {
	servers := Start(t, StartSentinel, nil)
	written, replica := fill(t, servers.Client, 10), servers.Replica
	expectHashes(t, servers.Node(replica), "doc:", written)
	Check(t, servers.Failover(t.Context()))
	expectHashes(t, servers.Client, "doc:", written)
	expectHashes(t, servers.Node(replica), "doc:", fill(t, servers.Client, 20))
}

func TestClusterFailsOverAndReshardsWithItsData(t *testing.T) {
	cluster, ctx := Start(t, StartCluster, nil), t.Context()
	written := fill(t, cluster.Client, 100)
	primaries := map[string]bool{}
	notePrimary := func() {
		primary, err := cluster.PrimaryOf(ctx, "doc:0")
		Check(t, err)
		primaries[primary] = true
		expectHashes(t, cluster.Client, "doc:", written)
	}
	notePrimary()
	Check(t, cluster.Failover(ctx, "doc:0"))
	notePrimary()
	Check(t, cluster.MoveSlot(ctx, "doc:0"))
	notePrimary()
	if len(primaries) != 3 {
		t.Errorf("the key should have had three primaries: %v", primaries)
	}
}
