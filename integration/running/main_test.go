// Package running tests the built binary from Kafka to Redis: time, errors, restarts and the commands around them.
package running

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
