package trigger

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/retry"
)

func startStore(t *testing.T) (*redistest.Server, *Redis) {
	server := redistest.Start(t)
	return server, NewRedis(server.Conn, job.TriggerRef{Job: "j", Trigger: "t"})
}

func TestHistoryIsFencedAndMergesCommands(t *testing.T) {
	server, store := startStore(t)
	server.Resend = true
	ctx, d := t.Context(), define(t, "type: storage, directory: d")
	note := func(h *history, changes ...FileChange) error {
		return h.update(ctx, func(m Machine) error {
			m.NoteFiles(changes)
			return nil
		})
	}
	old, successor := &history{definition: d, store: store, owner: "old"}, &history{definition: d, store: store, owner: "new"}
	must(t, store.Claim(ctx, "old"))
	must(t, note(old, FileChange{"a", "1"}, FileChange{"b", "1"}))
	_, err := Send(ctx, d, store, Command{})
	must(t, err)
	must(t, note(old, FileChange{"b", ""}))
	must(t, store.Claim(ctx, "new"))
	if err := note(old, FileChange{"c", "1"}); !errors.Is(err, errFenced) {
		t.Fatalf("the old owner got %v", err)
	}
	must(t, note(successor, FileChange{"a", "1"}))
	if s := successor.state; s.LastID != 3 || len(s.files) != 1 {
		t.Fatalf("runs %+v, files %v", s.Runs, s.files)
	}
	must(t, store.Forget(ctx))
	if keys := server.Keys(); len(keys) > 0 {
		t.Fatalf("left %v", keys)
	}
}

func TestForeignHistoryIsRefused(t *testing.T) {
	server, store := startStore(t)
	for state, cause := range map[string]string{`{"Format": 2}`: "version 2", `{"Format": 1, "Runs`: "damaged", `{"Format": 1, "Type": "event"}`: "of type event"} {
		server.HSet(store.keys[0], "revision", "r", "state", state)
		if _, err := Send(t.Context(), define(t, "type: manual"), store, Command{}); !retry.IsPermanent(err) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", state, err, cause)
		}
	}
}

func TestHTTPCall(t *testing.T) {
	_, store := startStore(t)
	d := define(t, "type: manual")
	handler := Handler(func(ctx context.Context, _ string, c Command) (*Run, error) { return Send(ctx, d, store, c) })
	for _, c := range []struct {
		target, body string
		status       int
		reply        string
	}{
		{"/", "", 202, `{"run":1}`},
		{"/", `{"from": "2026-01-01", "to": "2026-01-02"}`, 202, `{"run":2}`},
		{"/?from=2026-01-01", "", 400, "no parameters"},
		{"/", `{"form": "2026-01-01"}`, 400, "form"},
		{"/", `{"from": "", "to": ""}`, 400, "nothing"},
		{"/", `{"from": "` + strings.Repeat("1", maxBodyBytes), 400, "too large"},
		{"/", `{"stop": true}`, 200, `{"stopped":true}`},
		{"/", "{}", 422, "start it first"},
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, c.target, strings.NewReader(c.body)))
		if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.reply) {
			t.Errorf("%s %.50s gave %d %s", c.target, c.body, reply.Code, reply.Body)
		}
	}
}
