package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

func TestConformance(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"2.1": kversion.V2_1_0(), "3.9": kversion.V3_9_0(), "latest": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, func(t *testing.T) sinktest.Harness {
				r := newRig(t, kfake.MaxVersions(versions), kfake.SleepOutOfOrder())
				return r.harness()
			})
		})
	}
}

func (r *rig) harness() sinktest.Harness {
	return sinktest.Harness{
		Appends: true, TakesUpdates: true, Unfit: new(value.Null),
		Open: func(writer sink.Writer) sink.Sink {
			s, err := New(r.cluster, "alerts", Options{Topic: "out", Key: Key{"id"}}, writer)
			check(r, err)
			return s
		},
		Read: func() (numbers []int64) {
			for _, record := range kafkatest.Committed(r, r.cluster, "out") {
				if record.Value == nil && string(record.Key) == "k" {
					numbers = append(numbers, sinktest.Tombstone)
				} else {
					numbers = append(numbers, sinktest.NumberIn(r.T, record.Value))
				}
			}
			return numbers
		},
		LoseReply: r.loseCommitReply,
	}
}

// loseCommitReply commits the next transaction behind the sink's back, and answers the sink with an error.
func (r *rig) loseCommitReply() {
	struck := false
	r.fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if struck {
			return nil, nil, false
		}
		struck = true
		response, same := request.ResponseKind().(*kmsg.EndTxnResponse), *request.(*kmsg.EndTxnRequest)
		r.fake.SleepControl(func() {
			if done, err := same.RequestWith(r.Context(), r.cluster.Client()); err != nil || done.ErrorCode != 0 {
				r.Errorf("committing behind the sink's back: %v, %v", done, err)
			}
		})
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, true
	})
}
