package testbed

import (
	"errors"
	"io"
	"testing"
)

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "127.0.0.1": true, "::1": true,
		"": false, "0.0.0.0": false, "203.0.113.1": false, "localhost.invalid": false,
	} {
		if err := requireLoopback(host); (err == nil) != want {
			t.Errorf("%q: %v", host, err)
		}
	}
}

func TestRequiringDockerForbidsTheFallback(t *testing.T) {
	for required, fallsBack := range map[string]bool{"": true, "1": false} {
		t.Setenv("TIDEMARK_REQUIRE_DOCKER", required)
		if err := missingEngine(io.EOF); errors.Is(err, ErrNoDocker) != fallsBack {
			t.Errorf("TIDEMARK_REQUIRE_DOCKER=%q: %v", required, err)
		}
	}
}
