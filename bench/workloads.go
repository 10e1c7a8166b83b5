package main

import "strings"

// workload is one row of the table. Every result has the key stats:DEVICE:TIME, or stats:DEVICE if byDevice is set.
type workload struct {
	name   string
	events int // measured by default, over all runs
	data   dataset

	query    string
	input    string // further settings of the input
	settings string // further lines of the job file

	flink     string // a SELECT over telemetry, acks and devices; "" if Flink does not run it
	flinkRead string // the columns that it decodes besides deviceId and ts, if not just the temperature
	flinkSet  []string
	streams   []string // settings of StreamsJob; nil if Kafka Streams does not run it
	heap      string   // of the peers, where the default is too small

	byDevice  bool
	markDelay int64                   // from a mark to the time of its result
	compared  func(millis int64) bool // which results count, if not all
	direct    bool                    // the results are those of the example job, so they can be calculated
	note      string
}

func (w workload) String() string { return w.name }

const (
	selectStats = "SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean "
	fromInput   = "INTO stats FROM telemetry TIMESTAMP BY ts "
	groupStats  = selectStats + fromInput + "WHERE deviceId IS NOT NULL GROUP BY deviceId, "
	example     = groupStats + "TumblingWindow(second, 10)"

	// Flink's windows are [start, end). Shifted by a millisecond they are ASA's (start, end], and window_time the end.
	flinkStats = "SELECT deviceId, window_time AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean FROM "
	flinkGroup = " WHERE deviceId IS NOT NULL GROUP BY deviceId, window_start, window_end, window_time"
	flinkShift = ", INTERVAL '0.001' SECOND))"
	flinkTen   = ", DESCRIPTOR(ts), INTERVAL '10' SECOND"

	flinkExample = flinkStats + "TABLE(TUMBLE(TABLE telemetry" + flinkTen + flinkShift + flinkGroup
)

// fleet gives 25 events to each result of the example job.
var fleet = dataset{keys: 10_000, perWindow: 250_000, partitions: 4, encoding: "json"}

// workloads that follow one another with equal data and events share a topic.
var workloads = []workload{
	tumbling("tumbling", 10_000_000, func(*workload) {}),
	tumbling("nested", 3_000_000, func(w *workload) {
		w.data.encoding = "nested"
		w.query = strings.Replace(example, "temperature", "reading.temperature", 1)
		w.flinkRead = "reading ROW<temperature DOUBLE>, temperature AS reading.temperature"
	}),
	tumbling("untidy", 6_000_000, func(w *workload) { w.data.encoding = "untidy" }),
	tumbling("lz4", 6_000_000, func(w *workload) { w.data.compression = "lz4" }),
	tumbling("zstd", 6_000_000, func(w *workload) { w.data.compression = "zstd" }),
	{
		// The warm-up is over an hour of event time, so the runs see full windows.
		name: "hopping", events: 4_800_000, data: dataset{keys: 100, perWindow: 2_500, partitions: 4, encoding: "json"},
		query:   groupStats + "HoppingWindow(second, 3600, 10)",
		flink:   flinkStats + "TABLE(HOP(TABLE telemetry" + flinkTen + ", INTERVAL '1' HOUR" + flinkShift + flinkGroup,
		streams: []string{"bench.window=hopping"},
		note:    "100 keys",
	},
	{
		name: "million-keys", events: 3_000_000, heap: "3g",
		data:    dataset{keys: 1_000_000, perWindow: 1_000_000, partitions: 4, encoding: "json"},
		query:   example + " HAVING AVG(temperature) > 98",
		flink:   flinkExample + " HAVING AVG(temperature) > 98",
		streams: []string{"bench.window=tumbling", "bench.above=98", "statestore.cache.max.bytes=536870912"},
		note:    "each key once in a window; HAVING keeps 2% of the rows",
	},
	tumbling("hot-key", 6_000_000, func(w *workload) { w.data.traffic = hotKey }),
	tumbling("64-partitions", 6_000_000, func(w *workload) { w.data.partitions = 64 }),
	{
		name: "session", events: 1_800_000, data: fleet.with(bursts), markDelay: 3000,
		query: groupStats + "SessionWindow(second, 3, 3600) OVER (PARTITION BY deviceId)",
		flink: "SELECT deviceId, window_end AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean " +
			"FROM TABLE(SESSION(TABLE telemetry PARTITION BY deviceId, DESCRIPTOR(ts), INTERVAL '3' SECOND)) " +
			"GROUP BY deviceId, window_start, window_end",
		streams: []string{"bench.window=session", oneThread},
		note:    "the peers have no maximum duration; no session reaches it. Streams has one thread",
	},
	{
		// The peers' two seconds include both ends.
		name: "sliding", events: 1_200_000, data: fleet, compared: enteringOnly,
		query: groupStats + "SlidingWindow(millisecond, 2001) HAVING AVG(temperature) > 75",
		flink: "SELECT * FROM (SELECT deviceId, ts AS windowEnd, COUNT(*) OVER w AS n, AVG(temperature) OVER w AS mean FROM telemetry " +
			"WINDOW w AS (PARTITION BY deviceId ORDER BY ts RANGE BETWEEN INTERVAL '2' SECOND PRECEDING AND CURRENT ROW)) WHERE mean > 75",
		streams: []string{"bench.window=sliding", "bench.above=75", oneThread},
		note:    "Flink's nearest equivalent, OVER RANGE, has no rows for events that leave, so those are not compared. Streams has one thread",
	},
	{
		name: "lag", events: 3_000_000, data: fleet,
		query: "WITH steps AS (SELECT deviceId, temperature - LAG(temperature) OVER (PARTITION BY deviceId LIMIT DURATION(minute, 1)) AS rise " +
			"FROM telemetry TIMESTAMP BY ts) SELECT deviceId, System.Timestamp() AS windowEnd, rise INTO stats FROM steps WHERE rise > 80",
		flink: "SELECT * FROM (SELECT deviceId, ts AS windowEnd, temperature - LAG(temperature) OVER (PARTITION BY deviceId ORDER BY ts) AS rise " +
			"FROM telemetry) WHERE rise > 80",
		note: "Flink's LAG has no time limit",
	},
	{
		name: "latest", events: 3_000_000, data: fleet, byDevice: true,
		query: "SELECT deviceId, System.Timestamp() AS seen, temperature " + fromInput + "WHERE deviceId IS NOT NULL",
		flink: "SELECT deviceId, ts AS seen, temperature FROM " +
			"(SELECT *, ROW_NUMBER() OVER (PARTITION BY deviceId ORDER BY ts DESC) AS place FROM telemetry) WHERE place = 1",
		flinkSet: []string{
			"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=200ms", "table.exec.mini-batch.size=50000",
			"table.exec.deduplicate.mini-batch.compact-changes-enabled=true",
		},
	},
	{
		name: "reference-join", events: 6_000_000, data: fleet,
		settings: "  devices: {reference: devices.csv}",
		query: "SELECT t.deviceId, System.Timestamp() AS windowEnd, d.owner, t.temperature INTO stats FROM telemetry t TIMESTAMP BY ts " +
			"JOIN devices d ON t.deviceId = d.deviceId WHERE t.temperature > CAST(d.threshold AS float)",
		flink: "SELECT t.deviceId, t.ts AS windowEnd, d.owner, t.temperature FROM telemetry t " +
			"JOIN devices FOR SYSTEM_TIME AS OF t.arrival AS d ON t.deviceId = d.deviceId WHERE t.temperature > d.threshold",
		flinkRead: "temperature DOUBLE, arrival AS PROCTIME()",
	},
	{
		name: "deduplication", events: 3_000_000, data: fleet.with(duplicated), heap: "2g", direct: true,
		query: example, input: "deduplicate: {by: eventId, within: 10s}",
		flink: "WITH firsts AS (SELECT deviceId, temperature, ts FROM " +
			"(SELECT *, ROW_NUMBER() OVER (PARTITION BY eventId ORDER BY arrival) AS place FROM telemetry) WHERE place = 1) " +
			strings.Replace(flinkExample, "telemetry", "firsts", 1),
		flinkRead: "temperature DOUBLE, eventId STRING, arrival AS PROCTIME()",
		flinkSet:  []string{"table.exec.state.ttl=10s"},
		note:      "Flink forgets an id by the clock, not by event time",
	},
	{
		name: "stream-join", events: 3_000_000, data: fleet.with(acknowledged), heap: "2g",
		query: "SELECT t.deviceId, System.Timestamp() AS windowEnd, t.temperature INTO stats FROM telemetry t TIMESTAMP BY ts " +
			"JOIN acks a TIMESTAMP BY ts ON t.eventId = a.eventId AND DATEDIFF(second, t, a) BETWEEN 0 AND 2",
		flink: "SELECT t.deviceId, a.ts AS windowEnd, t.temperature FROM telemetry t " +
			"JOIN acks a ON t.eventId = a.eventId AND a.ts BETWEEN t.ts AND t.ts + INTERVAL '2' SECOND",
		flinkRead: "temperature DOUBLE, eventId STRING",
	},
	formatted("csv", 10_000_000, "format: csv"),
	formatted("avro", 10_000_000, "format: avro, schema_file: reading.avsc"),
	formatted("protobuf", 10_000_000, "format: protobuf, schema_file: reading.proto, message_type: Reading"),
	formatted("debezium", 3_000_000, "format: debezium"),
	formatted("gzip", 1_500_000, "compression: gzip"),
	{
		name: "javascript", events: 3_000_000, data: fleet, direct: true,
		settings: `functions: {udf.clamp: {source: "function main(t) { return Math.max(0, Math.min(t, 250)); }", returns: float}}`,
		query:    strings.Replace(example, "temperature", "udf.clamp(temperature)", 1),
	},
	{
		name: "match-recognize", events: 3_000_000, data: fleet,
		query: "SELECT deviceId, System.Timestamp() AS windowEnd, peak " + fromInput + "MATCH_RECOGNIZE (LIMIT DURATION(second, 5) " +
			"PARTITION BY deviceId MEASURES Last(hot.deviceId) AS deviceId, Last(hotter.temperature) AS peak AFTER MATCH SKIP TO NEXT ROW " +
			"PATTERN (hot hotter) DEFINE hot AS hot.temperature > 80, hotter AS hotter.temperature > Last(hot.temperature)) AS m",
	},
	{
		name: "geofence", events: 3_000_000, data: fleet,
		settings: "  fences: {reference: fences.json}",
		query: "SELECT t.deviceId, System.Timestamp() AS windowEnd, f.name, COUNT(*) AS n INTO stats FROM telemetry t TIMESTAMP BY ts " +
			"JOIN fences f ON ST_WITHIN(CreatePoint(t.lat, t.lon), f.area) = 1 GROUP BY t.deviceId, f.name, TumblingWindow(second, 10)",
		note: "100 polygons of 16 corners",
	},
	{
		name: "anomaly", events: 3_000_000, data: fleet,
		query: "WITH scored AS (SELECT deviceId, temperature, AnomalyDetection_SpikeAndDip(temperature, 99, 60, 'spikesanddips') " +
			"OVER (PARTITION BY deviceId LIMIT DURATION(second, 30)) AS verdict FROM telemetry TIMESTAMP BY ts) " +
			"SELECT deviceId, System.Timestamp() AS windowEnd, temperature INTO stats FROM scored WHERE verdict.IsAnomaly = 1 OR temperature > 100",
		note: "a history of 60 events",
	},
}

// oneThread is for the windows of the Streams DSL; see Aligner.java.
const oneThread = "num.stream.threads=1"

// tumbling gives the example job on every engine, with a change.
func tumbling(name string, events int, change func(*workload)) workload {
	w := workload{
		name: name, events: events, data: fleet, direct: true,
		query: example, flink: flinkExample, streams: []string{"bench.window=tumbling"},
	}
	change(&w)
	return w
}

// formatted gives the example job on Tidemark alone, in another encoding.
func formatted(encoding string, events int, input string) workload {
	w := workload{name: encoding, events: events, data: fleet, direct: true, query: example, input: input}
	w.data.encoding = encoding
	return w
}

func (d dataset) with(t traffic) dataset {
	d.traffic = t
	return d
}

// enteringOnly tells a sliding window's rows apart: events enter at even milliseconds, and leave 2001 later.
func enteringOnly(millis int64) bool { return millis%2 == 0 }
