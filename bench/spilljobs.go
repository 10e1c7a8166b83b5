package main

import (
	"fmt"
	"iter"
	"slices"
)

// spillJob holds every device for a day. It gives rows of a device and a number x, and ends in their total.
type spillJob struct {
	name         string // as the throughput workload of its kind
	query, input string
	flink        string
	needsNewKeys bool // a repeat would change no state
	// x gives the row of a device that reported those temperatures, if it has one.
	x func(temperatures []float64) (float64, bool)
}

func (j spillJob) String() string { return j.name }

const devicesOnly = "deviceId LIKE 'device-%'"

var spillJobs = []spillJob{
	{
		name: "tumbling",
		query: "SELECT deviceId, COUNT(*) + AVG(temperature) AS x FROM telemetry TIMESTAMP BY ts WHERE " + devicesOnly +
			" GROUP BY deviceId, TumblingWindow(day, 1)",
		flink: "SELECT deviceId, COUNT(*) + AVG(temperature) AS x, window_time AS ts " +
			"FROM TABLE(TUMBLE(TABLE telemetry, DESCRIPTOR(ts), INTERVAL '1' DAY)) WHERE " + devicesOnly +
			" GROUP BY deviceId, window_start, window_end, window_time",
		x: func(t []float64) (float64, bool) { return float64(len(t)) + (t[0]+t[len(t)-1])/2, true },
	},
	{
		// Flink's cheapest form goes by the clock, so it has no timers and puts nothing in order.
		name: "deduplication", needsNewKeys: true,
		query: "SELECT deviceId, temperature AS x FROM telemetry TIMESTAMP BY ts WHERE " + devicesOnly,
		input: "deduplicate: {by: deviceId, within: 24h}",
		flink: "SELECT deviceId, temperature AS x, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY deviceId ORDER BY arrival) AS place " +
			"FROM telemetry WHERE " + devicesOnly + ") WHERE place = 1",
		x: func(t []float64) (float64, bool) { return t[0], true },
	},
	{
		name: "stream-join",
		query: "SELECT a.deviceId, a.temperature + 2 * b.temperature AS x FROM telemetry a TIMESTAMP BY ts JOIN telemetry b TIMESTAMP BY ts " +
			"ON a.deviceId = b.deviceId AND DATEDIFF(second, a, b) BETWEEN 1 AND 86400 WHERE a." + devicesOnly,
		flink: "SELECT a.deviceId, a.temperature + 2 * b.temperature AS x, b.ts FROM telemetry a JOIN telemetry b " +
			"ON a.deviceId = b.deviceId AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '1' DAY WHERE a." + devicesOnly,
		x: func(t []float64) (float64, bool) { return t[0] + 2*t[len(t)-1], len(t) == 2 },
	},
}

// spillTotal stands for a job's rows. Each x is weighted by its device's number, and the sum is exact in any order.
type spillTotal struct {
	Rows     int     `redis:"n"`
	Weighted float64 `redis:"weighted"`
}

const (
	selectTotal = "SELECT 'total' AS id, COUNT(*) AS n, SUM(x * (CAST(SUBSTRING(deviceId, 8, 12) AS bigint) % 1000 + 1)) AS weighted "
	pulsesOnly  = "deviceId LIKE 'pulse-%'"
	// A pulse is an event on each partition that comes straight out as a result, and so says how far an engine has read.
	eventsPerPulse = 100_000
)

func (j spillJob) tidemarkQuery() string {
	return "WITH held AS (" + j.query + ") " + selectTotal + "INTO total FROM held GROUP BY TumblingWindow(day, 7)\n" +
		"SELECT deviceId AS id INTO pulse FROM telemetry TIMESTAMP BY ts WHERE " + pulsesOnly
}

func (j spillJob) flinkQuery() string {
	return "WITH held AS (" + j.flink + ") " + selectTotal +
		"FROM TABLE(TUMBLE(TABLE held, DESCRIPTOR(ts), INTERVAL '7' DAY)) GROUP BY window_start, window_end " +
		"UNION ALL SELECT deviceId, 0, 0 FROM telemetry WHERE " + pulsesOnly
}

// round is a stretch of the input in which some devices report once.
type round struct {
	number        int
	first, stride int // of the devices
	start         int64
}

// The rounds, in order. No device is in more than two.
var (
	allReport     = round{0, 0, 1, origin + 1000}
	someChange    = round{1, 0, 100, origin + 20*3600_000}
	afterRestart  = round{2, 1, 10_000, origin + 21*3600_000}
	windowsClose  = round{3, 0, 0, origin + 15*24*3600_000}
	roundsInOrder = []round{allReport, someChange, afterRestart, windowsClose}
)

func (r round) temperature(device int) float64 { return float64((7*device+13*r.number)%397) / 4 }

func (r round) has(device int) bool { return r.stride > 0 && device%r.stride == r.first }

// spillData is the input of a job with so many keys.
type spillData struct {
	spillJob
	keys int
}

// smallEvents have only the fields that the jobs read, so that the time goes to state.
var smallEvents = dataset{partitions: 4, encoding: "small", compression: "lz4"}

func init() {
	read := slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		return f.name != "deviceId" && f.name != "temperature" && f.name != "ts"
	})
	encoders[smallEvents.encoding] = func(b []byte, e *event) []byte { return appendObject(b, e, read) }
}

// devices gives those that report in a round. Where a repeat changes nothing, a new device comes with each.
func (d spillData) devices(r round) iter.Seq[int] {
	return func(yield func(int) bool) {
		for device := r.first; r.stride > 0 && device < d.keys; device += r.stride {
			if !yield(device) || d.needsNewKeys && r != allReport && !yield(d.keys+device) {
				return
			}
		}
	}
}

const pulseAtEnd = -1

// pulse names the events that follow so many of a round's.
func (r round) pulse(after int) (names []string) {
	for partition := range smallEvents.partitions {
		names = append(names, fmt.Sprintf("pulse-%d-%d-%d", r.number, after, partition))
	}
	return names
}

// events are in time order, 100 in a millisecond. A device keeps to one partition, so all engines see its first event first.
func (d spillData) events(r round) iter.Seq[event] {
	return func(yield func(event) bool) {
		n, going := 0, true
		millis := func() int64 { return r.start + int64(n/100) }
		pulse := func(after int) {
			for partition, name := range r.pulse(after) {
				going = going && yield(event{name: name, millis: millis(), partition: partition})
			}
		}
		for device := range d.devices(r) {
			if n%eventsPerPulse == 0 {
				pulse(n)
			}
			if !going || !yield(event{device: device, millis: millis(), temperature: r.temperature(device), partition: (device + device/100) % smallEvents.partitions}) {
				return
			}
			n++
		}
		pulse(pulseAtEnd)
		for partition := range smallEvents.partitions {
			going = going && yield(event{name: fmt.Sprint(closerName, r.number, "-", partition), millis: millis() + 1000, partition: partition})
		}
	}
}

func (d spillData) count() (events int) {
	for _, r := range roundsInOrder {
		for range d.devices(r) {
			events++
		}
	}
	return events
}

// total is calculated straight from the rounds.
func (d spillData) total() (t spillTotal) {
	var temperatures []float64
	for _, r := range roundsInOrder {
		for device := range d.devices(r) {
			if r != allReport && device < d.keys {
				continue
			}
			temperatures = append(temperatures[:0], r.temperature(device))
			for _, later := range roundsInOrder[1:] {
				if r == allReport && later.has(device) {
					temperatures = append(temperatures, later.temperature(device))
				}
			}
			if x, ok := d.x(temperatures); ok {
				t = spillTotal{t.Rows + 1, t.Weighted + x*float64(device%1000+1)}
			}
		}
	}
	return t
}
