package main

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// Event times are milliseconds since the epoch.
const (
	origin          int64 = 1767225600_000 // 2026-01-01T00:00:00Z
	windowMillis    int64 = 10_000
	toleranceMillis int64 = 5_000
	ackMillis       int64 = 500
	blocksPerWindow       = 5  // events are shuffled within a block, so they are up to two seconds out of order
	echoEvery             = 20 // one event in so many is repeated or acknowledged
	sessionLength         = 20
)

// dataset describes a topic's events. Its devices report in turn, each event going to a random partition.
type dataset struct {
	keys        int
	perWindow   int // roughly; see layout
	partitions  int
	traffic     traffic
	encoding    string // a key of encoders
	compression string // Kafka's, a key of codecs
}

type traffic int

const (
	steady       traffic = iota
	hotKey               // half of all events come from one device
	bursts               // a device sends sessionLength events, then rests as long
	duplicated           // some events come again on another partition
	acknowledged         // some events are answered on a second topic
	keyed                // a device keeps to one partition
)

// layout cuts a dataset into a warm-up, the runs, and one more window that keeps the engine busy to the last mark.
// Each part is a whole number of windows, so that all runs hold the same work.
type layout struct {
	dataset
	warmUpWindows int
	runWindows    int
	runs          int
}

func (d dataset) layOut(events, runs int, warmUp float64) layout {
	perRun := float64(events) / float64(runs)
	windows := max(1, math.Round(perRun/float64(d.perWindow)))
	d.perWindow = int(math.Ceil(perRun/windows/blocksPerWindow)) * blocksPerWindow
	return layout{d, int(math.Ceil(warmUp * windows * float64(runs))), int(windows), runs}
}

func (l layout) windows() int { return l.warmUpWindows + l.runs*l.runWindows + 1 }

// boundary gives the event time at which the warm-up (0) or a run (1 and up) ends.
func (l layout) boundary(mark int) int64 {
	return origin + int64(l.warmUpWindows+mark*l.runWindows)*windowMillis
}

func (l layout) eventsPerRun() int {
	events := l.runWindows * l.perWindow
	if l.traffic == duplicated || l.traffic == acknowledged {
		events += events / echoEvery
	}
	return events
}

// event is one reading. Temperatures are multiples of a quarter, so that sums are exact in any order.
type event struct {
	id          uint64 // also seeds the fields that no query reads
	device      int
	name        string // replaces the device's number in marks
	millis      int64
	temperature float64
	partition   int
	ack         bool
}

func (e event) appendDevice(b []byte) []byte {
	if e.name != "" {
		return append(b, e.name...)
	}
	return strconv.AppendInt(append(b, "device-"...), int64(e.device), 10)
}

func markName(mark, partition int) string { return fmt.Sprintf("mark-%d-%d", mark, partition) }

// closerName starts the names of the devices whose events push the watermark past all the others.
// Each partition has its own, since a job with partition_key stops if one key turns up on two.
const closerName = "closer"

func isCloser(name string) bool { return strings.HasPrefix(name, closerName) }

// events gives the same events on every call, in the order in which they are produced.
func (l layout) events() iter.Seq[event] {
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		var block []event
		for n := range l.windows() * blocksPerWindow {
			block = l.appendBlock(block[:0], n, random)
			block = l.appendMarks(block, origin+int64(n+1)*windowMillis/blocksPerWindow, random)
			for _, e := range block {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (l layout) appendBlock(block []event, n int, random *rand.Rand) []event {
	size := l.perWindow / blocksPerWindow
	for i, place := range random.Perm(size) {
		e := l.event(n*size+place, random)
		block = append(block, e)
		if (n*size+i)%echoEvery != 0 {
			continue
		}
		e.partition = (e.partition + 1) % l.partitions
		switch l.traffic {
		case duplicated:
			block = append(block, e)
		case acknowledged:
			e.ack, e.millis = true, e.millis+ackMillis
			block = append(block, e)
		}
	}
	return block
}

// event makes the nth event in time order. Its time is an even number of milliseconds; see enteringOnly.
func (l layout) event(n int, random *rand.Rand) event {
	e := event{
		id:          random.Uint64(),
		device:      n % l.keys,
		millis:      origin + 2*(int64(n)*windowMillis/2/int64(l.perWindow)+1),
		temperature: float64(random.IntN(400)) / 4,
		partition:   random.IntN(l.partitions),
	}
	switch l.traffic {
	case hotKey:
		e.device *= random.IntN(2)
	case bursts:
		e.device += (n/l.keys + e.device) / sessionLength % 2 * l.keys
	case keyed:
		e.partition = e.device % l.partitions
	}
	return e
}

// appendMarks adds what follows the block that ends at the time: at a boundary, two readings on each partition that
// are hot enough to give a result in every workload; at the very end, the closers.
func (l layout) appendMarks(block []event, millis int64, random *rand.Rand) []event {
	add := func(name string, partition int, millis int64, temperature float64) {
		e := event{id: random.Uint64(), name: name, millis: millis, temperature: temperature, partition: partition}
		block = append(block, e)
		if l.traffic == acknowledged {
			e.ack = true
			block = append(block, e)
		}
	}
	for partition := range l.partitions {
		for mark := range l.runs + 1 {
			if millis == l.boundary(mark) {
				add(markName(mark, partition), partition, millis-2, 100)
				add(markName(mark, partition), partition, millis, 200)
			}
		}
		if millis == l.boundary(l.runs)+windowMillis {
			add(fmt.Sprint(closerName, "-", partition), partition, millis+toleranceMillis+1000, 0)
		}
	}
	return block
}

// resultTime prints a time as it stands in results.
func resultTime(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.0000000Z")
}
