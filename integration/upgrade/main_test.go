// Package upgrade tests that the built binary goes on from what earlier releases stored.
package upgrade

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
