package monitor

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	freshFor    = time.Second
	waitFor     = time.Second
	giveUpAfter = 5 * time.Second
)

var errNoAnswer = errors.New("no answer for " + giveUpAfter.String())

// cache stands between viewers and a server, so that many viewers cost one call a second, and a server
// that hangs delays none of them for long.
type cache[T any] struct {
	fetch func(context.Context) (T, error)

	mutex    sync.Mutex
	last     T
	err      error
	at       time.Time     // when the last call began, or ended if it has
	fetching chan struct{} // closed when the call under way ends
}

func newCache[T any](fetch func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{fetch: fetch}
}

// get gives the last good answer, and the error if there has been a failure since. A nil cache has neither.
func (c *cache[T]) get() (last T, err error) {
	if c == nil {
		return last, nil
	}
	if fetching, began := c.refresh(); fetching != nil {
		select {
		case <-fetching:
		case <-time.After(waitFor - time.Since(began)):
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.fetching != nil && time.Since(c.at) > giveUpAfter {
		return c.last, errNoAnswer
	}
	return c.last, c.err
}

func (c *cache[T]) refresh() (fetching <-chan struct{}, began time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.fetching == nil && time.Since(c.at) >= freshFor {
		c.fetching, c.at = make(chan struct{}), time.Now()
		go c.call()
	}
	return c.fetching, c.at
}

func (c *cache[T]) call() {
	ctx, cancel := context.WithTimeout(context.Background(), giveUpAfter)
	defer cancel()
	answer, err := c.fetch(ctx)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case err == nil:
		c.last = answer
	case ctx.Err() != nil:
		err = errNoAnswer
	}
	close(c.fetching)
	c.err, c.at, c.fetching = err, time.Now(), nil
}
