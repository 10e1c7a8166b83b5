// Package outputs tests the outputs other than Redis and Kafka, on real servers.
package outputs

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
