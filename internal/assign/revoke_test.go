package assign

import (
	"context"
	"sync/atomic"
	"testing"

	"tidemark/internal/kafkaconn/kafkatest"
)

// A sender confirms its last shuffle batch before its last checkpoint, which it saves while it is being revoked.
func TestTaskIsConfirmedUntilItHasStopped(t *testing.T) {
	f := newFleet(t)
	var member atomic.Pointer[Group]
	assigned, confirmed := make(chan struct{}, 1), make(chan error, 1)
	g, err := Join(t.Context(), f.cluster, Config{
		Name: "job", Topics: []string{"left"}, Log: kafkatest.Silent,
		TaskOf:   func(string, int32) string { return "all" },
		Assigned: func(string) { assigned <- struct{}{} },
		Revoked:  func(task string, _ bool) { confirmed <- member.Load().Confirm(context.Background(), task) },
	})
	check(t, err)
	member.Store(g)
	<-assigned
	g.Leave()
	check(t, <-confirmed)
}
