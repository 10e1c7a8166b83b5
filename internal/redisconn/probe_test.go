package redisconn

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"tidemark/internal/retry"
)

// managed starts a server in the given mode with one replica. It answers a command with the error that refuse gives, if any.
func managed(t *testing.T, mode string, refuse func(command string, args []string) string) string {
	redis := miniredis.RunT(t)
	address := redis.Addr()
	redis.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		switch reply := refuse(command, args); {
		case reply != "":
			peer.WriteError(reply)
		case command == "HELLO":
			peer.WriteStrings([]string{"server", "redis", "version", "6.0.14", "mode", mode, "role", "master"})
		case command == "INFO":
			peer.WriteBulk("# Memory\r\nmaxmemory_policy:noeviction\r\n")
		case command == "WAIT":
			peer.WriteInt(1)
		case command == "CLUSTER" && strings.EqualFold(args[0], "nodes"):
			peer.WriteBulk(fmt.Sprintf("m %s@1 myself,master - 0 0 0 connected 0-16383\nr %[1]s@2 slave m 0 0 0 connected\n", address))
		default:
			return false
		}
		return true
	})
	return "redis://" + address
}

func expectPermanent(t *testing.T, err error, cause string) {
	t.Helper()
	if !retry.IsPermanent(err) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a permanent error that names %s", err, cause)
	}
}

func TestAClusterWithoutWaitIsRefused(t *testing.T) {
	var lacksWait atomic.Bool
	url := managed(t, "cluster", func(command string, _ []string) string {
		if command == "WAIT" && lacksWait.Load() {
			return "ERR unknown command 'wait', with args beginning with: '1'"
		}
		return ""
	})
	conn, err := connect(t, url, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	lacksWait.Store(true)
	expectPermanent(t, conn.Eval(t.Context(), barrier, []string{"k"}).Err(), "node-based")
	_, err = connect(t, url, io.Discard)
	expectPermanent(t, err, "node-based")
}

func TestAServerWithSlotsMustShowThem(t *testing.T) {
	var hidden atomic.Bool
	url := managed(t, "standalone", func(command string, args []string) string {
		switch {
		case command == "EVAL" && args[1] == "2" && slotOf(args[2]) != slotOf(args[3]):
			return "CROSSSLOT Keys in request don't hash to the same slot"
		case command == "CLUSTER" && hidden.Load():
			return "ERR command is not allowed"
		}
		return ""
	})
	if conn, err := connect(t, url, io.Discard); err != nil || !conn.IsCluster() {
		t.Errorf("it is not taken for a Cluster: %v", err)
	}
	hidden.Store(true)
	_, err := connect(t, url, io.Discard)
	expectPermanent(t, err, "OSS or Non-clustered")
}

func TestWhatAServerLacksIsNotRetried(t *testing.T) {
	for reply, permanent := range map[string]bool{
		"ERR unknown command `evalsha`, with args beginning with: `hunter2`":     true,
		"ERR Unknown subcommand or wrong number of arguments for 'shards'":       true,
		"ERR This Redis command is not allowed from script":                      true,
		"ERR Error running script: Unknown Redis command called from Lua script": true,
		"ERR syntax error": true,
		"ERR Error running script: -OOM command not allowed when used memory > maxmemory": false,
		"ERR max number of clients reached":                                               false,
	} {
		conn, err := connect(t, managed(t, "standalone", func(command string, _ []string) string {
			return map[string]string{"EVALSHA": reply}[command]
		}), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		err = conn.Eval(t.Context(), barrier, []string{"k"}).Err()
		if err == nil || retry.IsPermanent(err) != permanent || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", reply, err)
		}
	}
}

func TestADisabledUserIsNotTakenForAMissingCommand(t *testing.T) {
	_, err := connect(t, managed(t, "standalone", func(string, []string) string {
		return "WRONGPASS invalid username-password pair or user is disabled."
	}), io.Discard)
	expectPermanent(t, err, checkCredentials)
}
