package letters

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/value"
)

func FuzzPayloadsSurviveAndStayInert(f *testing.F) {
	for _, seed := range []string{"", `{"a":"é\\"}`, "\x1b[2J\r\n\x7f", "\u009b\u202e\U000e0001", "\xff\x00\x9b", "\ufffd"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		letter := &sink.StoredLetter{DeadLetter: record.DeadLetter{Payload: payload, Detail: string(payload)}}
		var line bytes.Buffer
		var back struct {
			Payload string
			Binary  []byte `json:"payload_base64"`
		}
		if Export(&line, letter) != nil || json.Unmarshal(line.Bytes(), &back) != nil || back.Payload+string(back.Binary) != string(payload) {
			t.Errorf("%q was exported as %q", payload, line.String())
		}
		shown := Show(letter)
		for _, text := range []string{strings.TrimSuffix(line.String(), "\n"), shown.Payload, shown.Detail} {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%q would reach a terminal", text)
			}
		}
	})
}

func TestPrintableLeavesOrdinaryTextAlone(t *testing.T) {
	if got, want := Printable("{\"é\":\"日本\"}\x1b\xff\n"), `{"é":"日本"}\x1b\xff\n`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachPagesAndEndsDuringAFlood(t *testing.T) {
	conn, stored, seen := redistest.Start(t).Conn, 0, 0
	add := func(reason record.Reason) error {
		stored++
		return conn.Client.XAdd(t.Context(), &redis.XAddArgs{
			Stream: redisconn.Namespace + "job:dead-letters", ID: value.Bigint(int64(stored)).String() + "-0", Values: []string{"reason", string(reason)},
		}).Err()
	}
	for i := range 3 * pageSize {
		if err := add([]record.Reason{record.Late, record.Early}[i%2]); err != nil {
			t.Fatal(err)
		}
	}
	err := Each(t.Context(), redissink.NewDeadLetters(conn, "job"), record.Late, func(*sink.StoredLetter) error {
		seen++
		return add(record.Late)
	})
	if err != nil || seen != 3*pageSize/2 {
		t.Errorf("saw %d: %v", seen, err)
	}
}
