package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"tidemark/integration/testbed"
)

const (
	feedRate         = 100_000 // events a second
	feedTickMillis   = 5
	feedWindowMillis = 200
	feedWindow       = "TumblingWindow(millisecond, 200)"
	inOrder          = "out_of_order: 0s, late_arrival: none"
)

// feed produces events in real time and in order, and times the results of each window.
type feed struct {
	*lab
	topic   topic
	process *testbed.Process
	results func(end string) []string // the keys that a window gives
	millis  int64                     // event time so far
	sent    int
}

// closing is the moment at which the first events past a window's end were due to be produced.
type closing struct {
	end int64
	at  time.Time
}

// run gives, in rising order, the milliseconds from each window's closing until all its results were readable.
func (f *feed) run(ctx context.Context, length time.Duration) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, length+f.limit)
	defer cancel()
	windows := int(length.Milliseconds() / feedWindowMillis)
	closings := make(chan closing, windows)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(closings)
		return f.produce(ctx, windows, closings)
	})
	var delays []float64
	group.Go(func() error {
		for c := range closings {
			if err := f.awaitKeys(ctx, f.results(resultTime(c.end)), time.Millisecond, f.process); err != nil {
				return withLog(err, f.process)
			}
			delays = append(delays, time.Since(c.at).Seconds()*1000)
		}
		return nil
	})
	err := group.Wait()
	slices.Sort(delays)
	return delays, err
}

// produce times a window from when its closing events were due, so that a producer that falls behind hides nothing.
func (f *feed) produce(ctx context.Context, windows int, closings chan<- closing) error {
	p, err := f.newProducer(f.topic, kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer p.client.Close()
	for due := time.Now(); windows > 0 && ctx.Err() == nil; due = due.Add(feedTickMillis * time.Millisecond) {
		time.Sleep(time.Until(due))
		if f.sent > 0 && f.millis%feedWindowMillis == 0 {
			closings <- closing{f.millis, due}
			windows--
		}
		f.millis += feedTickMillis
		for range feedRate * feedTickMillis / 1000 {
			e := f.topic.inTurn(f.sent, f.millis)
			p.send(ctx, &e)
			f.sent++
		}
	}
	return p.flush(ctx)
}

// inTurn makes the nth event of devices that take turns, each moving on to another partition in every round.
func (d dataset) inTurn(n int, millis int64) event {
	return event{
		id: uint64(n) * 0x9e3779b97f4a7c15, device: n % d.keys, millis: millis,
		temperature: float64(n%397) / 4, partition: (n + n/d.keys) % d.partitions,
	}
}

func withLog(err error, process *testbed.Process) error {
	return errors.Join(err, errors.New(tail(process.Log())))
}
