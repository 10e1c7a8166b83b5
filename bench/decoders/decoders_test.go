package decoders

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-faster/jx"
	goccy "github.com/goccy/go-json"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/formattest"
	"tidemark/internal/record"
)

// batchSize is large enough that the processor cannot learn a batch's branches by heart.
const batchSize = 4000

func flatMembers(r *rand.Rand) []string {
	return []string{
		fmt.Sprintf(`"deviceId":"device-%d"`, r.IntN(10_000)),
		fmt.Sprintf(`"ts":"2026-01-01T00:00:%02d.%03dZ"`, r.IntN(60), r.IntN(1000)),
		fmt.Sprintf(`"temperature":%.2f`, r.Float64()*50-10),
		fmt.Sprintf(`"humidity":%.1f`, r.Float64()*100),
		fmt.Sprintf(`"battery":%d`, r.IntN(101)),
		fmt.Sprintf(`"region":%q`, []string{"eu-west", "us-east-2", "ap-south"}[r.IntN(3)]),
		`"firmware":"2.14.7"`,
		fmt.Sprintf(`"status":%q`, []string{"ok", "degraded"}[r.IntN(2)]),
		fmt.Sprintf(`"sequence":%d`, r.IntN(1e9)),
		fmt.Sprintf(`"eventId":"%016x%016x"`, r.Uint64(), r.Uint64()),
	}
}

func nestedMembers(r *rand.Rand) []string {
	var sensors []string
	for i := range 6 {
		sensors = append(sensors, fmt.Sprintf(
			`{"id":"sensor-%d","healthy":%t,"samples":[%.1f,%.1f,%d],"calibration":{"offset":%.3f,"by":"factory"}}`,
			i, r.IntN(2) == 0, r.Float64()*99, r.Float64()*99, r.IntN(999), r.Float64()))
	}
	return append(flatMembers(r), `"sensors":[`+strings.Join(sensors, ",")+`]`, fmt.Sprintf(
		`"location":{"position":{"lat":%.5f,"lon":%.5f},"site":{"name":"North depot","floor":%d,"gate":null}}`,
		r.Float64()*90, r.Float64()*180, r.IntN(9)))
}

var workloads = []struct {
	name    string
	members func(*rand.Rand) []string
}{
	{"flat", flatMembers},
	{"nested", nestedMembers},
	{"shuffled", func(r *rand.Rand) []string {
		members := flatMembers(r)
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return members
	}},
	{"escapes", func(r *rand.Rand) []string {
		members := flatMembers(r)
		members[0] = fmt.Sprintf(`"deviceId":"caf\u00e9\/%d"`, r.IntN(10_000))
		members[9] = fmt.Sprintf(`"note":"said \"%d\"\n at C:\\logs\\today"`, r.IntN(1e6))
		return members
	}},
}

// totals depends on all three fields of every event, so that the decoders can be compared.
type totals struct {
	textBytes   int
	temperature float64
}

func (t *totals) add(deviceID, ts int, temperature float64) {
	t.textBytes += deviceID + ts
	t.temperature += temperature
}

func withTidemark(options format.Options, messages []record.Message) func() (totals, error) {
	newDecoder, err := formats.New(options, [][]string{{"deviceId"}, {"ts"}, {"temperature"}})
	if err != nil {
		panic(err)
	}
	decoder, events := newDecoder(), record.Events{Messages: messages, Width: 3}
	return func() (t totals, err error) {
		err = decoder.Decode(context.Background(), &events)
		for row := events.Values; len(row) > 0; row = row[3:] {
			temperature := row[2].Float()
			if text := row[2].Text(); text != "" { // as in CSV
				temperature = formattest.Must(strconv.ParseFloat(text, 64))
			}
			t.add(len(row[0].Text()), len(row[1].Text()), temperature)
		}
		return t, err
	}
}

func withGoccy(messages []record.Message) func() (totals, error) {
	var event struct {
		DeviceID    string  `json:"deviceId"`
		TS          string  `json:"ts"`
		Temperature float64 `json:"temperature"`
	}
	return func() (t totals, err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			err = goccy.UnmarshalNoEscape(messages[i].Payload, &event)
			t.add(len(event.DeviceID), len(event.TS), event.Temperature)
		}
		return t, err
	}
}

func withJx(messages []record.Message) func() (totals, error) {
	var decoder jx.Decoder
	var deviceID, ts []byte
	var temperature float64
	member := func(d *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "deviceId":
			deviceID, err = d.StrAppend(deviceID[:0])
		case "ts":
			ts, err = d.StrBytes()
		case "temperature":
			temperature, err = d.Float64()
		default:
			err = d.Skip()
		}
		return err
	}
	return func() (t totals, err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			decoder.ResetBytes(messages[i].Payload)
			err = decoder.ObjBytes(member)
			t.add(len(deviceID), len(ts), temperature)
		}
		return t, err
	}
}

// BenchmarkThreeFields reads three fields of each event. On a busy machine, compare the best batches.
func BenchmarkThreeFields(b *testing.B) {
	for _, workload := range workloads {
		r, messages := rand.New(rand.NewPCG(1, 2)), make([]record.Message, batchSize)
		for i := range messages {
			messages[i].Payload = asObject(workload.members(r))
		}
		compare(b, workload.name, messages,
			decoder{"tidemark", withTidemark(format.Options{}, messages)}, decoder{"goccy", withGoccy(messages)}, decoder{"jx", withJx(messages)})
	}
}

func asObject(members []string) []byte { return []byte("{" + strings.Join(members, ",") + "}") }

type decoder struct {
	name string
	run  func() (totals, error)
}

// compare times decoders, and checks that each reads what the last does.
func compare(b *testing.B, name string, messages []record.Message, decoders ...decoder) {
	size := 0
	for _, message := range messages {
		size += len(message.Payload)
	}
	want, _ := decoders[len(decoders)-1].run() // its own run reports any error
	for _, d := range decoders {
		b.Run(name+"/"+d.name, func(b *testing.B) {
			best := time.Hour
			for b.Loop() {
				start := time.Now()
				if got, err := d.run(); err != nil || got != want {
					b.Fatal(got, want, err)
				}
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(size)/batchSize, "bytes/event")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/batchSize, "mean-ns/event")
			b.ReportMetric(float64(best.Nanoseconds())/batchSize, "best-ns/event")
		})
	}
}
