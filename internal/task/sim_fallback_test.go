package task

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/oracle"
)

func TestSimulatedFaultsChangeNoRowOfWhenEmpty(t *testing.T) {
	simulateEachShape(t, []func(*rand.Rand) oracle.Scenario{oracle.FallingBack}, *seeds/6)
}
