package outputs

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// webhook keeps each row by its id, as a receiver that drops repeats would.
type webhook struct {
	sync.Mutex
	down bool
	rows map[string]string
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var rows []struct {
		DeviceID, WindowEnd string
		N                   int
		ID                  string `json:"_id"`
	}
	h.Lock()
	defer h.Unlock()
	if json.NewDecoder(r.Body).Decode(&rows) != nil || h.down || r.Header.Get("x-functions-key") != "hunter2" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, row := range rows {
		h.rows[row.ID] = fmt.Sprint(row.DeviceID, " ", row.WindowEnd, " ", row.N)
	}
}

func (h *webhook) setDown(down bool) {
	h.Lock()
	defer h.Unlock()
	h.down = down
}

func TestPostgresAndHTTPAreExactThroughAKillAFreezeAndOutages(t *testing.T) {
	t.Parallel()
	server, hook := testbed.StartPostgres(t), &webhook{rows: map[string]string{}}
	endpoint := httptest.NewServer(hook)
	defer endpoint.Close()
	server.Exec(t, `CREATE TABLE latest (deviceid text, windowend text, n int, _stamp text, PRIMARY KEY (deviceid, windowend));
		CREATE TABLE history (deviceid text, windowend text, n int)`)
	query := "WITH windows AS (" + strings.Replace(fleet.Query, "INTO stats ", "", 1) + `)
SELECT deviceId, windowEnd, n, mean INTO stats FROM windows
SELECT deviceId, windowEnd, n INTO latest FROM windows
SELECT deviceId, windowEnd, n INTO history FROM windows
SELECT deviceId, windowEnd, n INTO hook FROM windows`
	j, _ := fleet.New(t, fleet.Settings{Query: query, Output: fmt.Sprintf(`{redis: {prefix: NAME, id: [deviceId, windowEnd]}}
  latest: {postgres: {url: %[1]q, id: [deviceId, windowEnd]}}
  history: {postgres: {url: %[1]q, table: public.history}}
  hook: {http: {url: %q, headers: {x-functions-key: hunter2}, batch: 7}}`, server.URL, endpoint.URL+"/api?code=hunter2")})

	stopLoad, killed := j.Load(), j.Start()
	j.Progress()
	testbed.Check(t, killed.Close())
	frozen := j.Start()
	j.Progress()
	testbed.Check(t, frozen.Signal(syscall.SIGSTOP))
	last := j.Start()
	j.Progress()
	server.Crash()
	j.Logged(last, "connection refused") // whether it was writing or confirming its writes
	server.Revive()
	hook.setDown(true)
	j.Logged(last, "retrying writing to output hook")
	hook.setDown(false)
	testbed.Check(t, frozen.Signal(syscall.SIGCONT))
	j.Progress()
	stopLoad()
	j.Finish()

	var want []string
	for _, row := range j.Expected() {
		want = append(want, row["deviceId"]+" "+row["windowEnd"]+" "+row["n"])
	}
	slices.Sort(want)
	testbed.Eventually(t, func() error {
		hook.Lock()
		defer hook.Unlock()
		for name, got := range map[string][]string{
			"latest":  column[string](t, server, "SELECT concat_ws(' ', deviceid, windowend, n) FROM latest"),
			"history": column[string](t, server, "SELECT concat_ws(' ', deviceid, windowend, n) FROM history"),
			"hook":    slices.Collect(maps.Values(hook.rows)),
		} {
			if slices.Sort(got); !slices.Equal(got, want) {
				return fmt.Errorf("%s has %d rows, which are not the %d wanted", name, len(got), len(want))
			}
		}
		return nil
	})
	if seen := last.Log() + j.Redis.Get(t.Context(), "tidemark:"+j.Name+":charter").Val(); strings.Contains(seen, "hunter2") || strings.Contains(seen, testbed.Password) {
		t.Error("a secret is in the log or the stored definition")
	}
}
