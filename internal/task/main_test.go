package task

import (
	"flag"
	"testing"
)

// With -short there are fewer seeds, so that a run under the race detector takes minutes.
func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		*seeds /= 6
	}
	m.Run()
}
