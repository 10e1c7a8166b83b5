package features

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"tidemark/integration/testbed"
)

// pricing defines a job that gives each event the price of its item as n.
func (s *scenario) pricing(reference, key, checkpointInterval string) {
	s.define(fmt.Sprintf(`checkpoint_interval: %s
inputs:
  events: NAME-in
  prices: {reference: %s, refresh: 1s}
event_ordering: {out_of_order: 0s, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: |
  SELECT e.id, COALESCE(p.price, 'none') AS n FROM events e TIMESTAMP BY ts LEFT JOIN prices p ON e.item = p.%s`, checkpointInterval, reference, key))
}

func order(id string, day int) string {
	return fmt.Sprintf(`{"id":%q,"item":"tea","ts":"2026-01-%02dT00:00:00Z"}`, id, day)
}

// awaitPrice sends orders until one gets the price, since a task takes up a refresh in its own time.
func (s *scenario) awaitPrice(id string, day int, price string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		s.send(order(id, day))
		return difference(s.documents()[id]["n"], price)
	})
}

var (
	listening     = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)
	refreshErrors = regexp.MustCompile(`(?m)^tidemark_reference_refresh_errors_total\{.*input="prices".*\} (\d+)$`)
)

func (s *scenario) refreshErrors(instance *testbed.Process) int {
	s.Logged(instance, "instance started")
	response, err := http.Get("http://" + listening.FindStringSubmatch(instance.Log())[1] + "/metrics")
	s.must(err)
	defer func() { s.must(response.Body.Close()) }()
	page, err := io.ReadAll(response.Body)
	s.must(err)
	found := refreshErrors.FindSubmatch(page)
	if found == nil {
		s.t.Fatalf("no count of refresh errors in:\n%s", page)
	}
	count, err := strconv.Atoi(string(found[1]))
	s.must(err)
	return count
}

// awaitRefusal waits for the cause to be logged and the metric to show a failed refresh.
func (s *scenario) awaitRefusal(instance *testbed.Process, cause string) {
	s.Logged(instance, cause)
	testbed.Eventually(s.t, func() error { return difference(s.refreshErrors(instance) > 0, true) })
}

func TestBadRefreshKeepsTheOldData(t *testing.T) {
	s := newScenario(t)
	s.pricing("prices.json", "item", "200ms")
	s.write("prices.json", `[{"item":"tea","price":"1"}]`)
	instance := s.Start()
	s.awaitPrice("a", 1, "1")
	equal(t, s.refreshErrors(instance), 0)

	s.write("prices.json", `[{"item":"tea","price":"2"}, {"item":"co`)
	s.awaitRefusal(instance, "prices.json:1")
	s.awaitPrice("b", 1, "1")

	s.must(instance.Close())
	s.awaitRefusal(s.Start(), "prices.json:1")
	s.awaitPrice("c", 1, "1")

	s.write("prices.json", `[{"item":"tea","price":"3"}]`)
	s.awaitPrice("d", 1, "3")
}

func TestRefreshThatDoesNotFitTheQueryIsRefused(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs: {events: NAME-in, prices: {reference: prices.csv, refresh: 1s}}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: |
  CREATE TABLE prices (item nvarchar(max), price bigint);
  SELECT e.id, p.price AS n FROM events e JOIN prices p ON e.item = p.item`)
	s.write("prices.csv", "item,price\ntea,1\n")
	instance := s.Start()
	s.awaitPrice("a", 1, "1")
	s.write("prices.csv", "item,price\ntea,free\n")
	s.awaitRefusal(instance, "row 1")
	s.awaitPrice("b", 1, "1")
	s.Stop(instance)
	s.Start()
	s.awaitPrice("c", 1, "1")
}

func TestFirstRunRefusesBadReferenceData(t *testing.T) {
	s := newScenario(t)
	s.pricing("prices.csv", "item", "10s")
	s.write("prices.csv", "item,price\ntea\n")
	s.Refusal(s.Start(), "reference data prices", "prices.csv:2")
}

func TestReplayJoinsWhatTheFirstPassJoined(t *testing.T) {
	s := newScenario(t)
	s.pricing("prices.csv", "item", "1h")
	s.write("prices.csv", "item,price\ntea,1\n")
	first := s.Start()
	s.awaitPrice("a", 1, "1")
	s.write("prices.csv", "item,price\ntea,2\n")
	s.awaitPrice("b", 1, "2")
	// Once this is written, every repeat of the earlier orders is in the journal too.
	s.send(order("c", 1))
	s.awaitDocuments(numbered("1", "2", "2"))

	s.must(first.Close())
	s.deleteDocuments()
	s.write("prices.csv", "item,price\ntea,3\n")
	s.send(order("d", 1))
	s.Start()
	s.awaitDocuments(numbered("1", "2", "2", "3"))
}

func TestEventJoinsTheSnapshotOfItsTime(t *testing.T) {
	s := newScenario(t)
	s.pricing(`"prices/{date}/all.csv", date_format: yyyy/MM/dd`, "item", "200ms")
	s.write("prices/2026/01/02/all.csv", "item,price\ntea,2\n")
	s.write("prices/2026/01/04/all.csv", "item,price\ntea,4\n")
	s.send(order("a", 1), order("b", 2), order("c", 3), order("d", 4))
	instance := s.Start()
	s.awaitDocuments(numbered("none", "2", "2", "4"))

	s.write("prices/2026/01/05/all.csv", "item,price\ntea\n")
	s.awaitRefusal(instance, "05/all.csv:2")
	s.write("prices/2026/01/06/all.csv", "item,price\ntea,6\n")
	s.awaitPrice("e", 5, "4")
	s.awaitPrice("f", 6, "6")
}

func TestRedisHashesAsReferenceData(t *testing.T) {
	s := newScenario(t)
	s.pricing("{redis: NAME-prices}", "_key", "200ms")
	key := s.named("NAME-prices:tea")
	s.must(s.Redis.HSet(t.Context(), key, "price", 1).Err())
	instance := s.Start()
	s.awaitPrice("a", 1, "1")
	s.must(s.Redis.HSet(t.Context(), key, "price", 2).Err())
	s.awaitPrice("b", 1, "2")
	s.must(s.Redis.Del(t.Context(), key).Err())
	s.awaitRefusal(instance, "gone from Redis")
	s.awaitPrice("c", 1, "2")
}
