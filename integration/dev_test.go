package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

// devServer is the server of `dev`, as its page sees it.
type devServer struct {
	t             testing.TB
	origin, token string
}

var devAddress = regexp.MustCompile(`Edit the query at (http://127\.0\.0\.1:\d+)/#(\w+)\n`)

func awaitDev(t testing.TB, process *testbed.Process) (server devServer) {
	testbed.Eventually(t, func() error {
		found := devAddress.FindStringSubmatch(process.Stdout())
		if found == nil {
			return fmt.Errorf("no address in %q", process.Stdout()+process.Log())
		}
		server = devServer{t, found[1], found[2]}
		return nil
	})
	return server
}

// call sends what the page would, after change has had its say.
func (s devServer) call(name string, body map[string]any, change ...func(*http.Request)) (status int, reply string) {
	s.t.Helper()
	text, err := json.Marshal(body)
	testbed.Check(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.origin+"/api/"+name, strings.NewReader(string(text)))
	testbed.Check(s.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Origin": {s.origin}}
	for _, apply := range change {
		apply(request)
	}
	response, err := http.DefaultClient.Do(request)
	testbed.Check(s.t, err)
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	testbed.Check(s.t, err)
	return response.StatusCode, string(text)
}

func (s devServer) run(query string) string {
	_, reply := s.call("run", map[string]any{"query": query})
	return reply
}

func (j *watchedJob) text() string {
	text, err := os.ReadFile(j.path)
	testbed.Check(j.t, err)
	return string(text)
}

const watchedQuery = "SELECT device, COUNT(*) AS n INTO counts FROM events TIMESTAMP BY ts GROUP BY device, TumblingWindow(second, 1)"

func TestDevAnswersOnlyItsOwnPage(t *testing.T) {
	const secret = "a-password-for-this-test"
	j := newWatchedJob(t, "dev-guard", watchedOrdering)
	j.edit("redis://", "redis://user:"+secret+"@")
	j.edit("outputs: {", `outputs: {hook: {http: {url: "http://127.0.0.1:1/?key=`+secret+`", headers: {X-Key: `+secret+"}}}, ")
	j.send(0, `"private"`, 1)
	before, process := j.text(), testbed.Processor(t, nil, "dev", j.path)
	server := awaitDev(t, process)
	body := map[string]any{"query": "SELECT device INTO hook FROM events", "base": watchedQuery}
	for name, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"no token":       {func(r *http.Request) { r.Header.Del("Authorization") }, http.StatusUnauthorized},
		"another token":  {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+server.token[1:]) }, http.StatusUnauthorized},
		"another site":   {func(r *http.Request) { r.Header.Set("Origin", "https://site.example") }, http.StatusForbidden},
		"another port":   {func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") }, http.StatusForbidden},
		"a hidden site":  {func(r *http.Request) { r.Header.Set("Origin", "null") }, http.StatusForbidden},
		"a rebound name": {func(r *http.Request) { r.Host = "site.example"; r.Header.Set("Origin", "http://site.example") }, http.StatusForbidden},
		"a link":         {func(r *http.Request) { r.Method = http.MethodGet }, http.StatusMethodNotAllowed},
	} {
		for _, call := range []string{"open", "run", "save", "case"} {
			if status, reply := server.call(call, body, c.change); status != c.status || strings.Contains(reply, "private") {
				t.Errorf("%s with %s gave %d: %s", call, name, status, reply)
			}
		}
	}
	if j.text() != before {
		t.Errorf("a refused call changed the job file:\n%s", j.text())
	}
	_, opened := server.call("open", nil)
	_, ran := server.call("run", body)
	j.edit(`redis://user`, `http://user`)
	_, broken := server.call("run", body)
	if wantWords(t, opened+ran+broken, `"text":"private"`, "an HTTP endpoint", "redis.url"); strings.Contains(opened+ran+broken+process.Log(), secret) {
		t.Errorf("the password is in:\n%s", opened+ran+broken+process.Log())
	}
}

func TestDevRunsOverOneSampleUntilAskedForAnother(t *testing.T) {
	j := newWatchedJob(t, "dev-sample", watchedOrdering)
	j.redis.Proxy.Cut()
	j.send(0, `"old"`, 5)
	j.send(0, `"a"`, 3)
	j.send(1, "null", 2)
	server := awaitDev(t, testbed.Processor(t, nil, "dev", j.path, "--records", "6"))
	wantWords(t, server.run(watchedQuery), "5 events read", `"key":"counts:a"`, `"mark":"rejected"`, "The first would block the job")
	j.send(1, `"b"`, 3)
	wantWords(t, server.run(watchedQuery), "5 events read")
	server.call("open", map[string]any{"fresh": true})
	wantWords(t, server.run(watchedQuery), "6 events read", `"key":"counts:b"`)

	// The other settings come from the file as it now stands.
	j.edit("prefix: counts, id: [device]", "prefix: top, type: sorted_set, member: device, score: n, delete_when: device = 'b'")
	wantWords(t, server.run(watchedQuery), `"key":"top, member a"`, `"mark":"deletes","key":"top, member b"`, `"keys":1`)
	testbed.Check(t, j.kafka.CreateTopic(t.Context(), "dev-sample-2", 1))
	testbed.Check(t, j.kafka.Produce(t.Context(), &kgo.Record{Topic: "dev-sample-2", Value: []byte("{}")}))
	j.edit("topic: dev-sample, partition_key: device", `topic_pattern: "dev-sample.*"`)
	wantWords(t, server.run("SELECT GetMetadataPropertyValue(events, '[Kafka].[Topic]') AS device, 1 AS n FROM events"),
		"5 events read", `"key":"top, member dev-sample"`, `"key":"top, member dev-sample-2"`)
	j.edit(`topic_pattern: "dev-sample.*"`, "topic: dev-missing")
	wantWords(t, server.run(watchedQuery), "dev-missing")

	j.edit("COUNT(*) AS n", "COUNT(*) + 1 AS n")
	if status, reply := server.call("save", map[string]any{"query": "SELECT 1", "base": watchedQuery}); !strings.Contains(j.text(), "+ 1") {
		t.Errorf("it saved over an edit from elsewhere, with %d: %s", status, reply)
	}
}

func TestDevDropsARunThatThePageHasGivenUp(t *testing.T) {
	j := newWatchedJob(t, "dev-runaway", watchedOrdering)
	j.send(0, `"a"`, 3000)
	server := awaitDev(t, testbed.Processor(t, nil, "dev", j.path))
	server.call("open", nil)
	// This would join 27 billion triples.
	request, err := http.NewRequest(http.MethodPost, server.origin+"/api/run", strings.NewReader(`{"query": "SELECT a.device, COUNT(*) AS n FROM events a `+
		`JOIN events b ON DATEDIFF(hour, a, b) BETWEEN -1 AND 1 JOIN events c ON DATEDIFF(hour, a, c) BETWEEN -1 AND 1 GROUP BY a.device, TumblingWindow(hour, 1)"}`))
	testbed.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+server.token)
	if response, err := (&http.Client{Timeout: time.Second}).Do(request); err == nil {
		text, _ := io.ReadAll(response.Body)
		t.Fatalf("it ended by itself (%v): %s", response.Body.Close(), text)
	}
	wantWords(t, server.run(watchedQuery), "3000 events read")
}

func TestDevSavesCasesThatPass(t *testing.T) {
	j := newWatchedJob(t, "dev-case", "")
	for _, topic := range []string{"dev-changes", "dev-owners"} {
		testbed.Check(t, j.kafka.CreateTopic(t.Context(), topic, 1))
	}
	start := time.Now().Add(-time.Hour).Truncate(time.Minute)
	produce := func(topic string, second int, key, value string) {
		record := &kgo.Record{Topic: topic, Timestamp: start.Add(time.Duration(second) * time.Second), Key: []byte(key)}
		if value != "" {
			record.Value = []byte(value)
		}
		testbed.Check(t, j.kafka.Produce(t.Context(), record))
	}
	produce("dev-owners", 0, `{"device":"a"}`, `{"device":"a","owner":"Ann"}`)
	produce("dev-owners", 20, `{"device":"a"}`, "")
	for _, second := range []int{1, 15, 3, 31} { // the third arrives out of order
		produce(j.name, second, "k", `{"device":"a","heat":1.5,"tags":["x"]}`)
	}
	produce(j.name, 32, "k", "junk")
	produce("dev-changes", 1, "1", `{"op":"c","after":{"id":1,"n":2},"source":{"ts_ms":1700000000000}}`)
	produce("dev-changes", 2, "1", `{"op":"d","before":{"id":1,"n":2},"ts_ms":1700000001000}`)
	testbed.Check(t, j.redis.Client.HSet(t.Context(), "limit:a", "most", "9").Err())
	j.edit("inputs: {", "inputs: {changes: {topic: dev-changes, format: debezium}, owners: {reference: {topic: dev-owners, key: device}}, limits: {reference: {redis: limit}}, ")
	j.edit("outputs: {", "outputs: {whole: stdout, joined: stdout, changed: stdout, ")
	query := `SELECT * INTO whole FROM events
		SELECT device, COUNT(*) AS n INTO counts FROM events GROUP BY device, TumblingWindow(second, 10)
		SELECT o.owner, l.most INTO joined FROM events e LEFT JOIN owners o ON e.device = o.device JOIN limits l ON e.device = l._key
		SELECT id, n, _op, _ts INTO changed FROM changes`
	server := awaitDev(t, testbed.Processor(t, nil, "dev", j.path, "--records", "8"))
	saveCase := func(base, query string) string {
		server.call("save", map[string]any{"query": query, "base": base})
		_, reply := server.call("case", map[string]any{"query": query})
		return reply
	}
	wantWords(t, saveCase(watchedQuery, query)+saveCase(query, query), "job.case.json", "job-2.case.json")
	dir := filepath.Dir(j.path)
	written, err := os.ReadFile(filepath.Join(dir, "job.case.json"))
	testbed.Check(t, err)
	wantWords(t, string(written), `{"owner":"Ann","most":"9"}`, `{"owner":null,"most":"9"}`, `{"device":"a","n":2}`, `"_op":"delete"`)
	wantWords(t, j.command("test", dir), "2 passed, 0 failed")

	wantWords(t, saveCase(query, "SELECT GetMetadataPropertyValue(events, '[Kafka].[PartitionKey]') AS k INTO whole FROM events"), "the case was not saved")
	printed, _ := j.finish("test", dir)
	wantWords(t, printed, "0 passed, 2 failed") // the query is no longer theirs, and there is no third
}
