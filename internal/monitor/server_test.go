package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhoMaySeeWhat(t *testing.T) {
	const secret = "a-long-secret"
	for _, c := range []struct {
		name, host, authorization string
		guard                     guard
		want                      int
	}{
		{"loopback by number", "127.0.0.1:8080", "", guard{loopback: true}, 200},
		{"loopback by name", "LocalHost", "", guard{loopback: true}, 200},
		{"loopback in IPv6", "[::1]:8080", "", guard{loopback: true}, 200},
		{"another name for loopback", "localhost.example.com:8080", "", guard{loopback: true}, 403},
		{"beyond loopback with no token set", "localhost", "Bearer ", guard{}, 403},
		{"no token sent", "localhost", "", guard{token: secret, loopback: true}, 401},
		{"part of the token", "example.com", "Bearer a-long", guard{token: secret}, 401},
		{"another scheme", "example.com", "Basic " + secret, guard{token: secret}, 401},
		{"the token", "example.com", "bearer " + secret, guard{token: secret}, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &Server{mux: http.NewServeMux(), guard: c.guard, registry: startServer(t, Options{}).registry}
			s.route(true)
			for route, want := range map[string]int{
				"GET /": c.want, "GET /api/overview": c.want, "GET /debug/pprof/": c.want,
				"GET /healthz": 200, "GET /metrics": 200, "GET /page/main.js": 200, "POST /api/overview": 405,
			} {
				method, path, _ := strings.Cut(route, " ")
				status, body := ask(s, method, "http://"+c.host+path, "Authorization", c.authorization)
				if status != want || strings.Contains(body, secret) || status == 403 && !strings.Contains(body, TokenVariable) {
					t.Errorf("%s gave %d, want %d: %.200s", route, status, want, body)
				}
			}
		})
	}
}

func TestAPostNeedsItsOwnToken(t *testing.T) {
	s := startServer(t, Options{})
	tokens := map[string]string{"open": "the-token-of-open"}
	s.HandlePost("/start/{name}", func(r *http.Request) string { return tokens[r.PathValue("name")] }, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, c := range []struct {
		name, authorization string
		want                int
	}{
		{"open", "Bearer the-token-of-open", 200},
		{"open", "Bearer another", 401},
		{"open", "", 401},
		{"closed", "Bearer ", 404},
		{"closed", "Bearer the-token-of-open", 404},
	} {
		if status, _ := ask(s, "POST", "http://localhost/start/"+c.name, "Authorization", c.authorization); status != c.want {
			t.Errorf("%s with %q gave %d, want %d", c.name, c.authorization, status, c.want)
		}
	}
}

func TestProfilesAreOffByDefault(t *testing.T) {
	if status, _ := ask(startServer(t, Options{}), "GET", "http://localhost/debug/pprof/"); status != 404 {
		t.Errorf("got %d", status)
	}
}

func TestReadinessWaitsForTheGroupAndThenStays(t *testing.T) {
	s, prepared, run := startServer(t, Options{}), prepareTestJob(t), &fakeRun{}
	s.Attach(prepared, noLetters{})
	s.Watch(prepared.Plan, run)
	for i, want := range []int{503, 200, 200} {
		run.ready = i == 1
		if status, _ := ask(s, "GET", "/readyz"); status != want {
			t.Errorf("probe %d gave %d, want %d", i, status, want)
		}
	}
}

func TestOnlyTheDefaultAddressGivesWay(t *testing.T) {
	taken := startServer(t, Options{}).address.String()
	if second := startServer(t, Options{Address: taken, OrAnyPort: true}); second.address.String() == taken || !second.guard.loopback {
		t.Errorf("the second server is at %s", second.address)
	}
	if _, err := Listen(Options{Address: taken, Log: slog.Default()}); err == nil || !strings.Contains(err.Error(), taken) {
		t.Errorf("got %v", err)
	}
}

func TestCacheOutlastsAServerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		c := newCache(func(ctx context.Context) (int, error) {
			if calls++; calls == 2 {
				<-ctx.Done()
			}
			return calls, ctx.Err()
		})
		expect := func(after time.Duration, want int, wantErr error) {
			t.Helper()
			time.Sleep(after)
			began := time.Now()
			if got, err := c.get(); got != want || !errors.Is(err, wantErr) || time.Since(began) > waitFor {
				t.Errorf("got %d, %v after %s; want %d, %v", got, err, time.Since(began), want, wantErr)
			}
		}
		expect(0, 1, nil)
		expect(freshFor/2, 1, nil)
		expect(freshFor, 1, nil)
		expect(giveUpAfter-waitFor+freshFor/2, 1, errNoAnswer)
		expect(freshFor, 3, nil)
	})
}
