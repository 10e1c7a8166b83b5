// Package ratelog logs warnings at a rate that an outage cannot raise.
package ratelog

import (
	"log/slog"
	"sync"
	"time"
)

// Logger logs each message at most once in an interval. It is safe for concurrent use.
// It remembers every message, so what varies belongs in the attributes.
type Logger struct {
	log      *slog.Logger
	interval time.Duration

	mu       sync.Mutex
	messages map[string]history
}

type history struct {
	loggedAt time.Time
	skipped  int // since then
}

// New makes a Logger that writes to log.
func New(log *slog.Logger, interval time.Duration) *Logger {
	return &Logger{log: log, interval: interval, messages: map[string]history{}}
}

// Warn logs a message, unless it has done so within the interval.
func (l *Logger) Warn(message string, attributes ...any) {
	if _, due := l.note(message); due {
		l.log.Warn(message, attributes...)
	}
}

// Failure is Warn for a call that is being retried. It adds the error, and the number of failures since the last line.
func (l *Logger) Failure(message string, err error) {
	if count, due := l.note(message); due {
		l.log.Warn(message, "error", err, "failures", count)
	}
}

// note counts one occurrence of a message, and reports whether it is time to log it.
func (l *Logger) note(message string) (count int, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.messages[message]
	h.skipped++
	if count, due = h.skipped, time.Since(h.loggedAt) >= l.interval; due {
		h = history{loggedAt: time.Now()}
	}
	l.messages[message] = h
	return count, due
}
