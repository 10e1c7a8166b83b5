// Package integration drives the built processor against Kafka and Redis.
package integration

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
