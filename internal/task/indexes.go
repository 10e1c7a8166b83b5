package task

import (
	"context"
	"sync"

	"tidemark/internal/stream"
)

// Indexes lets the tasks of an instance share one indexed copy of each version of reference data.
// Its zero value is ready for use.
type Indexes struct {
	mutex sync.Mutex
	inUse map[indexKey]*sharedIndex
}

// indexKey holds all that an index depends on.
type indexKey struct {
	spec    *Spec // stands for the query: a plan of another query must come with another Spec
	role    stream.Role
	alias   string
	version Version
}

type sharedIndex struct {
	key      indexKey
	users    int           // guarded by the mutex of Indexes
	building chan struct{} // a lock on index, which a task can give up waiting for
	index    *stream.ReferenceIndex
	notices  []string // of the columns that it lacks
}

// acquire gives the index for a key, which only its first user builds. The caller must release it.
func (x *Indexes) acquire(ctx context.Context, key indexKey, build func() (*stream.ReferenceIndex, []string, error)) (shared *sharedIndex, err error) {
	x.mutex.Lock()
	if x.inUse == nil {
		x.inUse = map[indexKey]*sharedIndex{}
	}
	if shared = x.inUse[key]; shared == nil {
		shared = &sharedIndex{key: key, building: make(chan struct{}, 1)}
		x.inUse[key] = shared
	}
	shared.users++
	x.mutex.Unlock()
	select {
	case shared.building <- struct{}{}:
		if shared.index == nil {
			shared.index, shared.notices, err = build()
		}
		<-shared.building
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		x.release(shared)
		return nil, err
	}
	return shared, nil
}

func (x *Indexes) release(all ...*sharedIndex) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for _, shared := range all {
		if shared.users--; shared.users == 0 {
			delete(x.inUse, shared.key)
		}
	}
}

func (x *Indexes) users(shared *sharedIndex) int {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	return max(shared.users, 1)
}
