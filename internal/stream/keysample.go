package stream

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// KeySamplePeriod is how long a sample of keys stands before a new one begins.
const KeySamplePeriod = value.Hour

// SampledKey is a value of the declared partition_key that this task has seen.
type SampledKey struct {
	Digest string // the same in every task
	Text   string // the key's start, for a message
	Inputs string
	hash   uint64
}

// keySample gathers keys for the caller to compare with those of other tasks. It takes every key until it is
// full, and then only those whose hash is under a falling ceiling. All tasks thus keep the same keys, the ones
// with the lowest hashes, however many there are. It has no effect on results, and is not saved.
type keySample struct {
	size    int
	ceiling uint64
	seen    map[uint64]struct{}
	fresh   []SampledKey
	until   value.Time
	scratch []byte
}

// TakeSampledKeys hands over the keys that have entered the sample since the last call.
func (e *Engine) TakeSampledKeys() []SampledKey {
	fresh := e.keys.fresh
	e.keys.fresh = nil
	return fresh
}

// renew starts afresh once the period is over, or new keys would ever more seldom be low enough to count.
func (s *keySample) renew(now value.Time) {
	if s.size > 0 && now >= s.until {
		s.ceiling, s.seen, s.until = math.MaxUint64, map[uint64]struct{}{}, now+KeySamplePeriod
	}
}

func (s *keySample) add(key SampledKey) {
	s.seen[key.hash], s.fresh = struct{}{}, append(s.fresh, key)
	if len(s.seen) > s.size {
		s.ceiling /= 2
		maps.DeleteFunc(s.seen, func(hash uint64, _ struct{}) bool { return hash > s.ceiling })
		s.fresh = slices.DeleteFunc(s.fresh, func(key SampledKey) bool { return key.hash > s.ceiling })
	}
}

// keySampler is an Input that shows the sample the keys of some rows.
type keySampler struct {
	*keySample
	check *plan.KeyCheck
	seed  uint64
	row   plan.Row
}

// sampleKeys adds a sampler to the readers of an operator, if a stateful one among them trusts their key.
func (e *Engine) sampleKeys(op plan.Operator, out *operator.Collector) {
	checks := e.config.Plan.KeyChecks
	for i := range checks {
		if checks[i].Source == op && e.keys.size > 0 {
			out.Connect(&keySampler{keySample: &e.keys, check: &checks[i], seed: xxh3.HashString(checks[i].Inputs)})
		}
	}
}

// Push passes over NULL and empty keys: producers spread the records that have no key over all partitions.
func (s *keySampler) Push(rows *record.Batch) {
	if s.seen == nil {
		s.renew(0) // restored rows can come before the first event
	}
	for i := range rows.Orders {
		s.row.Values = rows.Row(i)
		key, err := operator.Evaluate(&s.check.Key, &s.row)
		text := key.Text()
		if key.Kind() != value.KindText && !key.IsNull() {
			s.scratch = value.AppendPlain(s.scratch[:0], key)
			text = value.UnsafeText(s.scratch).Text()
		}
		hash := xxh3.HashString(text) ^ s.seed
		if hash > s.ceiling || text == "" || err != nil {
			continue
		}
		if _, seen := s.seen[hash]; !seen {
			const shownBytes = 200
			digest := xxh3.HashString128Seed(text, s.seed).Bytes()
			s.add(SampledKey{string(digest[:]), strings.Clone(text[:min(len(text), shownBytes)]), s.check.Inputs, hash})
		}
	}
}

func (*keySampler) Advance(value.Time) {}

func (*keySampler) KeptBytes([]value.Value, *record.RowOrder) int { return 0 }
