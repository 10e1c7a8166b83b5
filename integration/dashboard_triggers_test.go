package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"tidemark/integration/testbed"
)

func TestDashboardOfATriggeredJobInTrouble(t *testing.T) {
	const markup = `<img class="from-query">`
	tab := newDashboardTab(t)
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	testbed.Check(t, err)
	stopKafka := sync.OnceFunc(kafka.Close)
	t.Cleanup(stopKafka)
	j := &watchedJob{t: t, redis: testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{}), path: filepath.Join(t.TempDir(), "job.yaml")}
	testbed.Check(t, os.WriteFile(j.path, fmt.Appendf(nil, `name: troubled
kafka: {brokers: "%s"}
redis: {url: "redis://%s"}
inputs: {events: {topic: events}, names: {reference: {path: absent.csv}}}
outputs: {counts: {redis: {prefix: counts, id: [id]}}}
triggers: {hours: {type: tumbling, every: 1h, start: "2026-01-01T00:00:00Z", depends_on: previous, retries: 0}}
query: |
  SELECT e.id, COUNT(*) AS n INTO counts FROM events e JOIN names ON e.id = names.id
  WHERE e.id <> '%s' GROUP BY e.id, TumblingWindow(hour, 1)
`, kafka.ListenAddrs()[0], j.redis.Proxy.Addr, markup), 0o600))
	in := startWatched(t, nil, "run", j.path)

	tab.open(in)
	j.awaitBoth(in, "Trigger hours is stuck behind a failed run")
	tab.awaitText("#verdict", "--rerun 1")
	tab.awaitText("#runs", "absent.csv")
	tab.awaitText("#runs", "needs the previous interval")
	tab.awaitText("#query", markup)
	tab.await(`document.querySelector(".from-query") === null`)
	tab.photograph("triggered")
	stopKafka()
	tab.awaitText("#verdict", "Kafka is not answering")
}
