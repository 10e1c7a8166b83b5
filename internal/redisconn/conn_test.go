package redisconn

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"tidemark/internal/credential"
	"tidemark/internal/retry"
)

func connect(t *testing.T, url string, log io.Writer) (*Conn, error) {
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	conn, err := Connect(t.Context(), Options{URL: credential.Secret(url)}, logger)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func TestAFailureNamesItsCauseAndNoSecret(t *testing.T) {
	server, stopped := miniredis.RunT(t), miniredis.RunT(t)
	server.RequireUserAuth("app", "right")
	at, nowhere := "@"+server.Addr(), "@"+stopped.Addr()
	stopped.Close()
	for url, cause := range map[string]string{
		"redis://app:hunter2" + at:          "check the user and password",
		"redis://app:hunter2" + nowhere:     "connection refused",
		"redis://app:hunter2%zz" + at:       "malformed",
		"redis://app:12/hunter2" + at:       "malformed",
		"redis://127.0.0.1:1#hunter2" + at:  "malformed",
		"redis://127.0.0.1:1?hunter2" + at:  "malformed",
		"hunter2:x" + at:                    "malformed",
		server.Addr() + ",password=hunter2": "malformed",
	} {
		var log strings.Builder
		_, err := connect(t, url, &log)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error()+log.String(), "hunter2") {
			t.Errorf("%s: got %v, and logged %q", url, err, log.String())
		}
		if retry.IsPermanent(err) == (cause == "connection refused") {
			t.Errorf("%s: %v is classified wrongly", url, err)
		}
	}
	if _, err := connect(t, " redis://app:right"+at+"/2\n", io.Discard); err != nil {
		t.Error(err)
	}
}

func TestClassify(t *testing.T) {
	for reply, permanent := range map[string]bool{
		"NOAUTH Authentication required.":                      true,
		"NOPERM User app has no permissions to run 'evalsha'":  true,
		"ERR ACL failure in script: No permissions":            true,
		"OOM command not allowed when used memory > maxmemory": false,
		"LOADING Redis is loading the dataset in memory":       false,
		"READONLY You can't write against a read only replica": false,
		"BUSY Redis is busy running a script":                  false,
	} {
		if retry.IsPermanent(Classify(errors.New(reply))) != permanent {
			t.Errorf("%s: permanent should be %t", reply, permanent)
		}
	}
}

func TestReadHashes(t *testing.T) {
	server := miniredis.RunT(t)
	conn, err := connect(t, "redis://"+server.Addr(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	server.HSet("d[1]*:b", "z", "1", "a", "x")
	server.HSet("d[1]*:a", "n", "2")
	server.HSet("d1:c", "n", "3")
	server.HSet("d12:c", "n", "4")
	if err := server.Set("d1:text", "no hash"); err != nil {
		t.Fatal(err)
	}
	for prefix, want := range map[string]string{
		"d[1]*:": `[{"_key":"a","n":"2"} {"_key":"b","a":"x","z":"1"}]`,
		"d1":     `[{"_key":"c","n":"3"}]`,
		"d?:":    `[]`,
	} {
		if records, err := conn.ReadHashes(t.Context(), prefix, 1<<20); err != nil || fmt.Sprint(records) != want {
			t.Errorf("%s: got %v, %v", prefix, records, err)
		}
	}
}

func TestSlots(t *testing.T) {
	if got := slotOf("123456789"); got != 0x31C3 { // the check value of CRC-16/XMODEM
		t.Errorf("got slot %d", got)
	}
	for key, hashed := range map[string]string{"{a}b": "a", "x{a}{b}": "a", "{{a}}": "{a", "{}{a}": "", "a{b": "", "a}{": ""} {
		if got := HashTag(key); got != hashed {
			t.Errorf("%s has tag %q", key, got)
		}
	}
	for slot, tag := range slotTags() {
		if slotOf("tidemark:"+tag+":{other}") != slot {
			t.Fatalf("%s is not in slot %d", tag, slot)
		}
	}
}

func TestOnlyLiveReplicasOfThisNodeCount(t *testing.T) {
	const listing = `r1 127.0.0.1:2@12 slave m1 0 0 1 connected
m1 127.0.0.1:1@11 myself,master - 0 0 1 connected 0-99
r2 127.0.0.1:3@13 slave,fail? m1 0 0 1 disconnected
r3 127.0.0.1:4@14 slave,fail m1 0 0 1 disconnected
r4 127.0.0.1:5@15 slave m2 0 0 1 connected
`
	if got := countReplicas(listing); got != 2 {
		t.Errorf("got %d replicas", got)
	}
}
