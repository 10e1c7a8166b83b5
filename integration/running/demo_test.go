package running

import (
	"testing"

	"tidemark/integration/testbed"
)

// The shortest times run out while the demo is still starting, as longer ones do on a busy machine.
func TestDemoExitsCleanlyWheneverItsTimeIsUp(t *testing.T) {
	t.Parallel()
	for _, duration := range []string{"1ms", "30ms", "700ms"} {
		demo := testbed.Processor(t, nil, "demo", "--for", duration)
		state, err := demo.Wait(t.Context())
		if testbed.Check(t, err); !state.Success() {
			t.Errorf("--for %s: %s\n%s", duration, state, demo.Log())
		}
	}
}
