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
	read   func(checkpoint.Manifest) ([]state.Segment, error)

	mutex sync.Mutex
	first int
	ahead []state.Segment // from position first
}

// onDemand gives segments that have a Source.
func (l *lease) onDemand(ctx context.Context, listed checkpoint.Manifest) []state.Segment {
	r := &segmentReader{listed: listed, read: func(some checkpoint.Manifest) ([]state.Segment, error) {
		segments, err := l.readSegments(ctx, some)
		return segments, l.unlessFenced(ctx, err)
	}}
	segments := make([]state.Segment, len(listed))
	for n := range listed {
		segments[n] = listed[n].Segment
		segments[n].Source = storedSegment{r, n}
	}
	return segments
}

type storedSegment struct {
	*segmentReader
	position int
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
