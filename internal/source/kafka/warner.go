package kafka

import (
	"log/slog"
	"sync"
	"time"
)

const warnEvery = 10 * time.Second

// warner logs failures that are being retried, at a rate that an outage cannot raise.
type warner struct {
	log *slog.Logger

	mu      sync.Mutex
	last    time.Time
	skipped int
}

func (w *warner) warn(message string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.last) < warnEvery {
		w.skipped++
		return
	}
	w.log.Warn(message, "error", err, "failures", w.skipped+1)
	w.last, w.skipped = time.Now(), 0
}
