package main

import (
	"encoding/json"
	"testing"

	jobfile "tidemark/internal/job"
	"tidemark/internal/plan"
)

// Results can only agree if no engine has a reason to adjust or drop an event.
func TestEventsStayWithinTheTolerance(t *testing.T) {
	for _, w := range workloads {
		var highest int64
		disordered := false
		for e := range w.data.layOut(6000, 3, 0.5).events() {
			if e.millis < highest-toleranceMillis && !isCloser(e.name) {
				t.Fatalf("%s: %+v comes after %d", w, e, highest)
			}
			disordered = disordered || e.millis < highest
			highest = max(highest, e.millis)
		}
		if !disordered {
			t.Errorf("%s: no event is out of order", w)
		}
	}
}

func TestEveryRunHoldsTheEventsThatItIsCreditedWith(t *testing.T) {
	for _, kind := range []traffic{steady, duplicated, acknowledged} {
		data := fleet.with(kind).layOut(6000, 3, 0.5)
		count := 0
		for e := range data.events() {
			switch e.name {
			case "":
				count++
			case markName(0, 0):
				count = 0
			}
			if e.name == markName(data.runs, 0) {
				break
			}
		}
		if want := data.runs * data.eventsPerRun(); count != want {
			t.Errorf("traffic %d: %d events between the marks, want %d", kind, count, want)
		}
	}
}

func TestJSONEncodingsHoldTheEvent(t *testing.T) {
	for _, encoding := range []string{"json", "nested", "untidy"} {
		for e := range fleet.layOut(300, 3, 0.5).events() {
			var got struct {
				DeviceID, TS string
				Temperature  float64
				Reading      struct{ Temperature float64 }
			}
			text := encoders[encoding](nil, &e)
			err := json.Unmarshal(text, &got)
			if err != nil || got.DeviceID != string(e.appendDevice(nil)) || got.TS != resultTime(e.millis)[:23]+"Z" ||
				got.Temperature+got.Reading.Temperature != e.temperature {
				t.Fatalf("%s: %+v became %s (%v)", encoding, e, text, err)
			}
		}
	}
}

func TestDigestIgnoresOnlySpelling(t *testing.T) {
	of := func(key string, columns map[string]string) (d digest) {
		d.add(key, columns)
		return d
	}
	want := of("k", map[string]string{"n": "6", "mean": "2.5"})
	if of("k", map[string]string{"n": "6.0", "mean": "2.50", "_stamp": "x"}) != want {
		t.Error("spelling or a stamp changed the digest")
	}
	if of("k", map[string]string{"n": "2.5", "mean": "6"}) == want || of("j", map[string]string{"n": "6", "mean": "2.5"}) == want {
		t.Error("another row has the same digest")
	}
}

func TestEveryJobPlans(t *testing.T) {
	l := &lab{scratch: t.TempDir()}
	if err := l.writeSideFiles(); err != nil {
		t.Fatal(err)
	}
	for _, w := range append(shapes, workloads...) {
		t.Run(w.name, func(t *testing.T) {
			path, err := l.write("job.yaml", l.jobOf(w, topic{"t", layout{dataset: w.data}}).text("localhost:9092", "redis://localhost"))
			if err != nil {
				t.Fatal(err)
			}
			loaded, err := jobfile.Load(path)
			if err == nil {
				_, err = plan.Build(loaded.Query, loaded.PlanOptions())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}
