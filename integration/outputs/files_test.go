package outputs

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
	"tidemark/internal/format"
	"tidemark/internal/objectstore"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/value"
)

// behindOutage gives the server's settings with an endpoint that answers 503 while down is set.
func behindOutage(t *testing.T, server *testbed.ObjectServer, down *atomic.Bool) string {
	target, err := url.Parse(server.Options.Access.Endpoint)
	testbed.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return strings.Replace(server.Settings, "http://"+target.Host, front.URL, 1)
}

func openStore(t *testing.T, options objectstore.Options) *objectstore.Store {
	store, err := objectstore.Open(options)
	testbed.Check(t, err)
	return store
}

// rowsIn gives the columns of every row of the files below a prefix, sorted. Each file must be whole.
func rowsIn(t *testing.T, store *objectstore.Store, prefix string, columns ...string) (rows []string) {
	objects, err := store.List(t.Context(), prefix)
	testbed.Check(t, err)
	for _, object := range objects {
		records, err := filesource.ReadReference(t.Context(), store, object.Name, format.Options{})
		testbed.Check(t, err)
		for _, record := range records {
			var row []byte
			for _, column := range columns {
				row = append(value.AppendPlain(row, record.At(column)), ' ')
			}
			rows = append(rows, string(bytes.TrimSpace(row)))
		}
	}
	slices.Sort(rows)
	return rows
}

func expectedRows(j *fleet.Job) (rows []string) {
	for _, row := range j.Expected() {
		rows = append(rows, row["deviceId"]+" "+row["windowEnd"]+" "+row["n"])
	}
	slices.Sort(rows)
	return rows
}

// The old revision dies with rows that are staged and in no file, and the new one's tasks have other names.
func TestFilesAreExactAcrossARevision(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j, _ := fleet.New(t, fleet.Settings{Query: "WITH windows AS (" + strings.Replace(fleet.Query, "INTO stats ", "", 1) + `)
SELECT deviceId, windowEnd, n, mean INTO stats FROM windows
SELECT deviceId, windowEnd, n INTO disk FROM windows`, Output: fmt.Sprintf(`{redis: {prefix: NAME, id: [deviceId, windowEnd]}}
  disk: {files: {url: %q, path: out, roll_every: 1h}}`, dir)})
	stopLoad, old := j.Load(), j.Start()
	j.Progress()
	testbed.Check(t, old.Close())
	j.Settings.Top = "revision: 2\nrepartition: 2"
	j.Save()
	next := j.Start()
	j.Progress()
	stopLoad()
	j.Finish()
	j.Stop(next)
	if got, want := rowsIn(t, openStore(t, objectstore.Options{URL: "file://" + dir}), "out/", "deviceId", "windowEnd", "n"), expectedRows(j); !slices.Equal(got, want) {
		t.Errorf("the files have %d rows, which are not the %d wanted", len(got), len(want))
	}
}

func TestFilesAreExactThroughAKillAFreezeAndOutages(t *testing.T) {
	t.Parallel()
	var s3Down, azureDown atomic.Bool
	s3, azure, dir := testbed.S3(t), testbed.Azurite(t), t.TempDir()
	query := "WITH windows AS (" + strings.Replace(fleet.Query, "INTO stats ", "", 1) + `)
SELECT deviceId, windowEnd, n, mean INTO stats FROM windows
SELECT deviceId, windowEnd, n, mean INTO disk FROM windows
SELECT deviceId, windowEnd, n, mean INTO lake FROM windows
SELECT deviceId, windowEnd, n, mean INTO sheets FROM windows`
	j, _ := fleet.New(t, fleet.Settings{Query: query, Output: fmt.Sprintf(`{redis: {prefix: NAME, id: [deviceId, windowEnd]}}
  disk: {files: {url: %q, path: out, roll_every: 1h}}
  lake: {files: {url: %q, %s, format: parquet, path: "out/{date}/{time}", roll_every: 3s, schema: {deviceId: nvarchar(max), mean: float}}}
  sheets: {files: {url: %q, %s, format: csv, path: out, roll_every: 5s, roll_size: 20KB}}`,
		dir, s3.Options.URL, behindOutage(t, s3, &s3Down), azure.Options.URL, behindOutage(t, azure, &azureDown))})

	stopLoad, killed := j.Load(), j.Start()
	j.Progress()
	testbed.Check(t, killed.Close())
	frozen := j.Start()
	j.Progress()
	testbed.Check(t, frozen.Signal(syscall.SIGSTOP))
	last := j.Start()
	j.Progress()
	s3Down.Store(true)
	j.Logged(last, "s3://"+testbed.ObjectBucket)
	azureDown.Store(true)
	s3Down.Store(false)
	j.Logged(last, "azblob://"+testbed.ObjectBucket)
	azureDown.Store(false)
	testbed.Check(t, frozen.Signal(syscall.SIGCONT))
	j.Progress()
	stopLoad()
	j.Produce(j.Closing()...)

	want := expectedRows(j)
	exact := func(options objectstore.Options) error {
		if got := rowsIn(t, openStore(t, options), "out/", "deviceId", "windowEnd", "n"); !slices.Equal(got, want) {
			return fmt.Errorf("%s has %d rows, which are not the %d wanted", options.URL, len(got), len(want))
		}
		return nil
	}
	// The job is quiet now, and those files roll all the same. The one that may stay open for an hour rolls when the job stops.
	testbed.Eventually(t, func() error { return exact(s3.Options) })
	testbed.Eventually(t, func() error { return exact(azure.Options) })
	if seen := last.Log() + j.Redis.Get(t.Context(), "tidemark:"+j.Name+":charter").Val(); strings.Contains(seen, testbed.ObjectKey) {
		t.Error("a secret is in the log or the stored definition")
	}
	j.Stop(last)
	j.Stop(frozen)
	testbed.Check(t, exact(objectstore.Options{URL: "file://" + dir}))
}

// One job's Parquet files are another's reference data and the input of its trigger, and query reads what that writes.
func TestParquetInABucketIsReadBack(t *testing.T) {
	t.Parallel()
	s3 := testbed.S3(t)
	store, at := openStore(t, s3.Options), func(path string) string { return fmt.Sprintf("url: %q, %s", s3.Options.URL+path, s3.Settings) }
	j, _ := fleet.New(t, fleet.Settings{
		Query:  "SELECT CAST(id AS bigint) AS id, name, tags, System.Timestamp() AS EventEnqueuedUtcTime INTO stats FROM telemetry",
		Output: "{on_error: drop, files: {" + at("") + ", path: people, format: parquet, schema: {name: nvarchar(max), tags: array}}}",
	})
	for _, event := range []string{`{"id": 1, "name": "Ada", "tags": ["x"]}`, `{"id": 2, "tags": "does not fit"}`, `{"id": 3, "name": "Bo", "tags": []}`} {
		j.Produce(&kgo.Record{Topic: j.Name, Value: []byte(event)})
	}
	if printed, code := j.Command("run", "--until-end"); code != 0 {
		t.Fatal(printed)
	}
	objects, err := store.List(t.Context(), "")
	if err != nil || len(objects) != 1 {
		t.Fatalf("want one file and no staged rows, got %v, %v", objects, err)
	}
	people, err := store.Get(t.Context(), objects[0].Name)
	testbed.Check(t, err)
	testbed.Check(t, store.Put(t.Context(), "ref/2020-01-01/people.parquet", people))
	testbed.Check(t, store.Put(t.Context(), "people/_hidden/copy.parquet", people))

	testbed.Check(t, os.WriteFile(j.File, fmt.Appendf(nil, `name: %s-second
kafka: %q
redis: %s
inputs:
  arrivals: {format: parquet}
  known: {reference: {%s}}
triggers:
  new: {type: storage, directory: {%s}, input: arrivals, poll: 1s, steady_for: 1s}
outputs:
  joined: {files: {%s, format: csv}}
query: SELECT a.id, k.name, GetArrayLength(a.tags) AS n INTO joined FROM arrivals a JOIN known k ON a.id = k.id
`, j.Name, j.Kafka.Addr, j.Settings.Redis, at("/ref/{date}/people.parquet"), at("/people"), at("/joined")), 0o600))
	second := j.Start()
	testbed.Eventually(t, func() error {
		if objects, err = store.List(t.Context(), "joined/part-"); len(objects) == 0 && !second.Exited() {
			return fmt.Errorf("no file yet: %w", err)
		}
		return nil
	})
	j.Stop(second)
	if got := rowsIn(t, store, "joined/part-", "id", "name", "n"); !slices.Equal(got, []string{"1 Ada 1", "3 Bo 0"}) {
		t.Fatalf("got %q", got)
	}

	sql, access := filepath.Join(t.TempDir(), "q.sql"), s3.Options.Access
	testbed.Check(t, os.WriteFile(sql, []byte("SELECT r.name FROM i JOIN r ON i.id = r.id WHERE i.n = '1'"), 0o600))
	query := testbed.Processor(t, []string{
		"AWS_ENDPOINT_URL_S3=" + access.Endpoint, "AWS_REGION=" + access.Region, "AWS_SESSION_TOKEN=",
		"AWS_ACCESS_KEY_ID=" + access.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + testbed.ObjectKey,
	}, "query", sql, "--input", "i="+store.URL(objects[0].Name), "--reference", "r="+store.URL("ref/2020-01-01/people.parquet"))
	if j.Exit(query); query.Stdout() != `{"name":"Ada"}`+"\n" {
		t.Errorf("query printed %q", query.Stdout())
	}
}
