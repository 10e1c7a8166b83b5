package kafka

import "time"

// throttleLingers bridges the moments between one pause and the next, for a job that keeps running into its quota.
const throttleLingers = 3 * time.Second

// noteThrottle records that a broker has told the partition's fetcher to pause.
func (ln *partitionReader) noteThrottle(pause time.Duration) {
	l, now := ln.log, time.Now()
	l.mu.Lock()
	if until := now.Add(pause + throttleLingers); until.After(l.throttledUntil) {
		l.throttledUntil = until
	}
	due := now.Sub(l.throttleWarnedAt) >= warnEvery
	if due {
		l.throttleWarnedAt = now
	}
	l.mu.Unlock()
	if due {
		l.logger.Warn("a Kafka quota is holding the job back; raise consumer_byte_rate or request_percentage for its user or client id",
			"topic", ln.topic, "broker", ln.from.NodeID, "pause_ms", pause.Milliseconds())
	}
}

// Throttled implements source.Brokers.
func (l *Log) Throttled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.throttledUntil)
}
