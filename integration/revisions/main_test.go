// Package revisions edits running jobs: under load, in rolling deploys, after kills and over trimmed logs.
package revisions

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
