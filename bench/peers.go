package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

func buildPeers(ctx context.Context, l *lab) error {
	if l.classpath != "" {
		return nil
	}
	log.Print("building the peers")
	maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "compile")
	maven.Dir = filepath.Join(l.home, "peers")
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("building the peers with Maven: %w\n%s", err, output)
	}
	libraries, err := os.ReadFile(filepath.Join(maven.Dir, "target", "classpath"))
	l.classpath = filepath.Join(maven.Dir, "target", "classes") + ":" + string(libraries)
	return err
}

// java uses the collector that costs the least CPU. Its compiler threads never end, so their time can be told apart.
func (l *lab) java(w workload, class string) []string {
	return []string{
		"java", "-XX:+UseParallelGC", "-Xmx" + cmp.Or(w.heap, "1g"), "-XX:+ExitOnOutOfMemoryError",
		"-XX:-UseDynamicNumberOfCompilerThreads", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-Djava.io.tmpdir=" + l.scratch, "-cp", l.classpath, "tidemark.peers." + class,
	}
}

func flinkCommand(l *lab, w workload, t topic) ([]string, error) {
	script, err := l.write("flink.sql", flinkScript(l, w, t))
	return slices.Concat(l.java(w, "FlinkJob"), []string{script}, l.flinkSettings(), w.flinkSet), err
}

// flinkSettings may be followed by others that replace them.
func (l *lab) flinkSettings() []string {
	return []string{
		"parallelism.default=2",
		"pipeline.object-reuse=true",
		"pipeline.auto-watermark-interval=50ms",
		"state.backend.type=hashmap",
		"execution.checkpointing.interval=" + checkpointEvery.String(),
		"execution.checkpointing.dir=file://" + filepath.Join(l.scratch, "checkpoints"),
		"restart-strategy.type=none",
		"taskmanager.memory.managed.size=256m",
		"rest.bind-address=127.0.0.1",
		"rest.address=127.0.0.1",
		"jobmanager.bind-host=127.0.0.1",
		"taskmanager.bind-host=127.0.0.1",
		"table.local-time-zone=UTC",
		"table.optimizer.agg-phase-strategy=TWO_PHASE",
		"table.exec.sink.upsert-materialize=NONE",
	}
}

// flinkScript declares only the columns that the query reads, so that the JSON parser skips the others.
func flinkScript(l *lab, w workload, t topic) string {
	source := func(table, topic string) string {
		return fmt.Sprintf(`CREATE TABLE %s (deviceId STRING, %s, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'kafka', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s',
  'properties.max.poll.records' = '5000', 'properties.receive.buffer.bytes' = '-1', 'scan.startup.mode' = 'earliest-offset',
  'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601');
`, table, cmp.Or(w.flinkRead, "temperature DOUBLE"), topic, l.kafka.Addr, l.freshName("flink"))
	}
	idColumns := 2
	if w.byDevice {
		idColumns = 1
	}
	return source("telemetry", t.name) + source("acks", t.acks()) + fmt.Sprintf(
		`CREATE TABLE devices (deviceId STRING, owner STRING, threshold DOUBLE) WITH ('connector' = 'devices', 'path' = '%s');
CREATE TABLE stats WITH ('connector' = 'redis', 'url' = '%s', 'id-columns' = '%d') AS %s`,
		filepath.Join(l.scratch, "devices.csv"), l.redis.URL(), idColumns, w.flink)
}

func streamsCommand(l *lab, w workload, t topic) ([]string, error) {
	return slices.Concat(l.java(w, "StreamsJob"), []string{
		"bench.topic=" + t.name,
		"bench.partitions=" + strconv.Itoa(t.partitions),
		"bench.redis=" + l.redis.URL(),
		"bench.above=-1",
		"application.id=" + l.freshName("streams"),
		"bootstrap.servers=" + l.kafka.Addr,
		"state.dir=" + filepath.Join(l.scratch, "streams"),
		"num.stream.threads=2",
		"commit.interval.ms=" + strconv.FormatInt(checkpointEvery.Milliseconds(), 10),
		"__emit.interval.ms.kstreams.windowed.aggregation__=20", // by default closed windows wait up to a second
		"statestore.cache.max.bytes=134217728",
		"topology.optimization=all",
		"producer.batch.size=262144",
		"producer.linger.ms=20",
		"consumer.receive.buffer.bytes=-1",
	}, w.streams), nil
}
