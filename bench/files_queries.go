package main

// fileQuery is one question in Tidemark's SQL and in DuckDB's. Both read the view or input named telemetry.
type fileQuery struct {
	name    string
	query   string
	duck    string
	columns string // that DuckDB is told to read, with their types
	format  string // the input's extension, if it is not jsonl
	flags   []string
}

const (
	timed = " FROM telemetry TIMESTAMP BY ts "
	byTen = timed + "GROUP BY deviceId, TumblingWindow(second, 10)"

	selectWindow = "SELECT deviceId, System.Timestamp() AS windowEnd, "
	duckWindow   = "SELECT deviceId, epoch_ms((epoch_ms(ts) + 9999) // 10000 * 10000) AS windowEnd, "
	duckGroup    = " FROM telemetry GROUP BY ALL"
	duckExample  = duckWindow + "count(*) AS n, avg(temperature) AS mean" + duckGroup

	threeColumns = "deviceId: 'VARCHAR', ts: 'TIMESTAMP', temperature: 'DOUBLE'"
	allColumns   = "eventId: 'VARCHAR', deviceId: 'VARCHAR', site: 'VARCHAR', firmware: 'VARCHAR', temperature: 'DOUBLE', " +
		"humidity: 'DOUBLE', battery: 'DOUBLE', lat: 'DOUBLE', lon: 'DOUBLE', status: 'VARCHAR', ts: 'VARCHAR'"

	sevenAggregates = "COUNT(*) AS n, AVG(temperature) AS mean, MIN(temperature) AS low, MAX(temperature) AS high, " +
		"SUM(humidity) AS wet, MIN(battery) AS charge, "
	versionPattern = `'^(\d+)\.(\d+)\.\d+\+build\.(\d+)$'`
)

var tolerances = []string{"--out-of-order", "5s", "--late-arrival", "1m"}

var fileQueries = []fileQuery{
	{name: "tumbling", query: example, duck: duckExample, columns: threeColumns},
	{name: "tumbling-tolerances", query: example, duck: duckExample, columns: threeColumns, flags: tolerances},
	{name: "csv", query: example, duck: duckExample, format: "csv"},
	{name: "parquet", query: example, duck: duckExample, format: "parquet"},
	{name: "select-all", query: "SELECT * FROM telemetry", duck: "SELECT * FROM telemetry", columns: allColumns},
	{
		name: "filter", columns: threeColumns + ", status: 'VARCHAR'",
		query: "SELECT deviceId, ts, temperature * 1.8 + 32 AS fahrenheit" + timed + "WHERE temperature > 90 AND status = 'running'",
		duck:  "SELECT deviceId, ts, temperature * 1.8 + 32 AS fahrenheit FROM telemetry WHERE temperature > 90 AND status = 'running'",
	},
	{
		name: "count-distinct", columns: threeColumns,
		query: selectWindow + "COUNT(DISTINCT temperature) AS n" + byTen,
		duck:  duckWindow + "count(DISTINCT temperature) AS n" + duckGroup,
	},
	{
		name: "seven-aggregates", columns: threeColumns + ", humidity: 'DOUBLE', battery: 'DOUBLE'",
		query: selectWindow + sevenAggregates + "STDEV(temperature) AS spread" + byTen,
		duck:  duckWindow + sevenAggregates + "stddev(temperature) AS spread" + duckGroup,
	},
	{
		name: "top-one", columns: allColumns,
		query: selectWindow + "TopOne() OVER (ORDER BY ts DESC) AS latest" + byTen,
		duck: "WITH timed AS (SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM telemetry) " +
			duckWindow + "arg_max(timed, ts) AS latest FROM timed GROUP BY ALL",
	},
	{
		name: "regexp", columns: "ts: 'TIMESTAMP', firmware: 'VARCHAR'",
		query: "SELECT REGEXP_EXTRACT(firmware, " + versionPattern + ", 3) AS build, COUNT(*) AS n" + timed +
			"GROUP BY REGEXP_EXTRACT(firmware, " + versionPattern + ", 3), TumblingWindow(day, 2)",
		duck: "SELECT regexp_extract(firmware, " + versionPattern + ", 3) AS build, count(*) AS n" + duckGroup,
	},
	{
		name: "regexmatch", columns: "eventId: 'VARCHAR'",
		query: "SELECT eventId FROM telemetry WHERE REGEXMATCH(eventId, '[a-f]{3}[0-9]+ff') > 0",
		duck:  "SELECT eventId FROM telemetry WHERE regexp_matches(eventId, '[a-f]{3}[0-9]+ff', 'i')",
	},
	{
		name: "many-keys", columns: "eventId: 'VARCHAR', ts: 'TIMESTAMP', temperature: 'DOUBLE'",
		query: "SELECT eventId, AVG(temperature) AS mean" + timed + "GROUP BY eventId, TumblingWindow(day, 2) HAVING AVG(temperature) > 98",
		duck:  "SELECT eventId, avg(temperature) AS mean" + duckGroup + " HAVING avg(temperature) > 98",
	},
	{
		name: "lag", columns: threeColumns,
		query: "SELECT deviceId, ts, temperature - LAG(temperature) OVER (PARTITION BY deviceId LIMIT DURATION(hour, 1)) AS rise" + timed,
		duck:  "SELECT deviceId, ts, temperature - lag(temperature) OVER (PARTITION BY deviceId ORDER BY ts) AS rise FROM telemetry",
	},
	{
		name: "reference-join", columns: threeColumns,
		query: "SELECT d.owner, System.Timestamp() AS windowEnd, AVG(t.temperature) AS mean FROM telemetry t TIMESTAMP BY ts " +
			"JOIN devices d ON t.deviceId = d.deviceId GROUP BY d.owner, TumblingWindow(second, 10)",
		duck: "SELECT owner, epoch_ms((epoch_ms(ts) + 9999) // 10000 * 10000) AS windowEnd, avg(temperature) AS mean " +
			"FROM telemetry JOIN 'devices.json' USING (deviceId) GROUP BY ALL",
		flags: []string{"--reference", "devices=devices.json"},
	},
	{
		name: "stream-join", columns: threeColumns,
		query: "SELECT a.deviceId, a.ts, b.ts AS later FROM telemetry a TIMESTAMP BY ts JOIN telemetry b TIMESTAMP BY ts " +
			"ON a.deviceId = b.deviceId AND DATEDIFF(millisecond, a, b) BETWEEN 1 AND 1000 WHERE a.temperature > 95 AND b.temperature < 50",
		duck: "SELECT a.deviceId, a.ts, b.ts AS later FROM telemetry a JOIN telemetry b " +
			"ON a.deviceId = b.deviceId AND datediff('millisecond', a.ts, b.ts) BETWEEN 1 AND 1000 WHERE a.temperature > 95 AND b.temperature < 50",
	},
}

func (q fileQuery) String() string { return q.name }
