package redis

import (
	"context"
	"sync"

	"tidemark/internal/checkpoint"
	"tidemark/internal/stream/state"
)

// heldBytes is about how much of a large state is in memory at once, on its way to the store or back.
const heldBytes = 8 << 20

// segmentReader reads a state's segments when they are asked for, and a few that follow with them.
type segmentReader struct {
	listed checkpoint.Manifest
	lease  *lease
	read   func(checkpoint.Manifest) ([]state.Segment, error)

	mutex sync.Mutex
	first int
	ahead []state.Segment // from position first
}

// onDemand gives segments that have a Source, which is a checkpoint.Remote.
func (l *lease) onDemand(ctx context.Context, listed checkpoint.Manifest) []state.Segment {
	r := &segmentReader{listed: listed, lease: l}
	r.read = func(some checkpoint.Manifest) ([]state.Segment, error) { return r.fetch(ctx, some) }
	segments := make([]state.Segment, len(listed))
	for n := range listed {
		segments[n] = listed[n].Segment
		segments[n].Source = storedSegment{r, n, new(checkpoint.FrameTable)}
	}
	return segments
}

func (r *segmentReader) fetch(ctx context.Context, some checkpoint.Manifest) ([]state.Segment, error) {
	segments, err := r.lease.readSegments(ctx, some)
	return segments, r.lease.unlessFenced(ctx, err)
}

type storedSegment struct {
	*segmentReader
	position int
	frames   *checkpoint.FrameTable
}

func (s storedSegment) Fetch(ctx context.Context) ([]byte, error) {
	segments, err := s.fetch(ctx, s.listed[s.position:][:1])
	if err != nil {
		return nil, err
	}
	return segments[0].Bytes, nil
}

func (s storedSegment) FetchPart(ctx context.Context, part []byte, offset int) bool {
	listed, objects := &s.listed[s.position], s.lease.store.objects
	return listed.Object != "" && objects != nil && s.frames.ReadAt(listed, part, offset, func(stored []byte, at int) error {
		return objects.GetPart(ctx, listed.Object, stored, at)
	})
}

func (s storedSegment) Size() int   { return s.listed[s.position].Size }
func (s storedSegment) Sum() uint64 { return s.listed[s.position].Sum }

func (s storedSegment) Read() (data []byte, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.position < s.first || s.position >= s.first+len(s.ahead) {
		end := s.position
		for size := 0; end < len(s.listed) && size < heldBytes/2; end++ {
			size += s.listed[end].Size
		}
		s.first, s.ahead = s.position, nil
		read, err := s.read(s.listed[s.position:end])
		if err != nil {
			return nil, err
		}
		s.ahead = read
	}
	skipped := s.position - s.first
	data = s.ahead[skipped].Bytes
	clear(s.ahead[:skipped+1])
	s.first, s.ahead = s.position+1, s.ahead[skipped+1:]
	return data, nil
}
