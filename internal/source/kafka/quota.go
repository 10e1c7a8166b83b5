package kafka

import "time"

// throttleGrace keeps Throttled true between one pause and the next, for a job that keeps running into its quota.
const throttleGrace = 3 * time.Second

// noteThrottle records that a broker has told the partition's fetcher to pause.
func (pr *partitionReader) noteThrottle(pause time.Duration) {
	l, now := pr.log, time.Now()
	l.mu.Lock()
	if until := now.Add(pause + throttleGrace); until.After(l.throttledUntil) {
		l.throttledUntil = until
	}
	l.mu.Unlock()
	l.warnings.Warn("a Kafka quota is holding the job back; raise consumer_byte_rate or request_percentage for its user or client id",
		"topic", pr.topic, "broker", pr.from.NodeID, "pause_ms", pause.Milliseconds())
}

// Throttled implements source.Brokers.
func (l *Log) Throttled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.throttledUntil)
}
