package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/integration/testbed"
)

// digest stands for a set of rows, whatever their order and however their numbers are spelled.
type digest struct {
	Rows int
	Sum  uint64
}

func (d *digest) add(key string, columns map[string]string) {
	d.Rows++
	for name, text := range columns {
		if strings.HasPrefix(name, "_") {
			continue
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(number, 'g', -1, 64)
		}
		d.Sum += xxh3.HashString(key + "\x00" + name + "\x00" + text)
	}
}

// digestRedis covers the results up to the last mark. Engines differ in how many of the later ones they have closed.
func (t trial) digestRedis(ctx context.Context) (digest, error) {
	var d digest
	hashes, err := testbed.ReadHashes(ctx, t.redis.Client, "stats:")
	if err != nil {
		return d, err
	}
	for key, columns := range hashes {
		if !t.workload.byDevice {
			end, err := time.Parse(time.RFC3339, columns["windowEnd"])
			if err != nil {
				return d, err
			}
			if millis := end.UnixMilli(); millis > t.topic.boundary(t.topic.runs) || t.workload.compared != nil && !t.workload.compared(millis) {
				continue
			}
		}
		if !isCloser(columns["deviceId"]) {
			d.add(key, columns)
		}
	}
	return d, nil
}

// calculate gives the digest of the example job's results, straight from the events.
func calculate(data layout) digest {
	type group struct {
		device int
		name   string
		end    int64
	}
	type stats struct{ count, sum float64 }
	groups := map[group]stats{}
	var previous uint64
	for e := range data.events() {
		g := group{e.device, e.name, (e.millis + windowMillis - 1) / windowMillis * windowMillis}
		if g.end <= data.boundary(data.runs) && e.id != previous { // a duplicate follows its original
			s := groups[g]
			groups[g] = stats{s.count + 1, s.sum + e.temperature}
		}
		previous = e.id
	}
	var d digest
	for g, s := range groups {
		d.addStats(string(event{device: g.device, name: g.name}.appendDevice(nil)), resultTime(g.end), s.count, s.sum/s.count)
	}
	return d
}

// addStats adds a row of the example job.
func (d *digest) addStats(device, end string, count, mean float64) {
	d.add("stats:"+device+":"+end, map[string]string{"deviceId": device, "windowEnd": end, "n": fmt.Sprint(count), "mean": fmt.Sprint(mean)})
}
