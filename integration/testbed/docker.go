package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

// ErrNoDocker means that real servers are needed, and that there is no engine to run them.
var ErrNoDocker = errors.New("no Docker engine")

// KafkaImage returns the name of the broker's image.
func KafkaImage() string { return cmp.Or(os.Getenv("TIDEMARK_KAFKA_IMAGE"), "apache/kafka:4.3.2") }

// RedisImage returns the name of Redis's image.
func RedisImage() string { return cmp.Or(os.Getenv("TIDEMARK_REDIS_IMAGE"), "redis:8") }

// CheckDocker returns nil when containers can be run, and [ErrNoDocker] when doing without is allowed.
// Any other error is a failure.
func CheckDocker() error { return checkDockerOnce() }

var checkDockerOnce = sync.OnceValue(func() error {
	if err := checkNamedEngine(); err != nil {
		return err
	}
	host, err := publishedHost()
	if err != nil {
		return missingEngine(err)
	}
	if err := requireLoopback(host); err != nil {
		return fmt.Errorf("containers' ports: %w; with a local engine, set TESTCONTAINERS_HOST_OVERRIDE=127.0.0.1", err)
	}
	return nil
})

// checkNamedEngine holds testcontainers to DOCKER_HOST: if that engine were down, it would quietly try others.
func checkNamedEngine() error {
	name := os.Getenv(client.EnvOverrideHost)
	if name == "" {
		return nil
	}
	if remote, err := url.Parse(name); err == nil && remote.Hostname() != "" {
		if err := requireLoopback(remote.Hostname()); err != nil {
			return fmt.Errorf("DOCKER_HOST: %w", err)
		}
	}
	engine, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	defer engine.Close()
	if _, err := engine.Ping(context.Background(), client.PingOptions{}); err != nil {
		return missingEngine(err)
	}
	return nil
}

// publishedHost returns the host that testcontainers would dial to reach a container.
func publishedHost() (host string, err error) {
	defer func() {
		// testcontainers panics when it finds no engine.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return "", err
	}
	defer provider.Close()
	if err := provider.Health(context.Background()); err != nil {
		return "", err
	}
	return provider.DaemonHost(context.Background())
}

func missingEngine(cause error) error {
	if os.Getenv("TIDEMARK_REQUIRE_DOCKER") == "1" {
		return fmt.Errorf("TIDEMARK_REQUIRE_DOCKER is set, but no Docker engine answers: %w", cause)
	}
	log.Print("testbed: no Docker engine: using kfake and miniredis, and skipping what needs real servers")
	return fmt.Errorf("%w: %w", ErrNoDocker, cause)
}

func requireLoopback(host string) error {
	if address, err := netip.ParseAddr(host); host == "localhost" || err == nil && address.IsLoopback() {
		return nil
	}
	return fmt.Errorf("refusing to connect to %s, which is not loopback", host)
}

// resources closes the parts of a server in the reverse of the order in which they were made.
type resources struct{ closers []func() error }

func (r *resources) own(closer func() error) { r.closers = append(r.closers, closer) }

// Close stops the server and removes everything that it made.
func (r *resources) Close() (err error) {
	for len(r.closers) > 0 {
		last := len(r.closers) - 1
		err = errors.Join(err, r.closers[last]())
		r.closers = r.closers[:last]
	}
	return err
}

// started returns the server, or closes what there is of it if starting failed.
func started[S io.Closer](server S, err error) (S, error) {
	if err != nil {
		var none S
		return none, errors.Join(err, server.Close())
	}
	return server, nil
}

// lastLines keeps failure messages readable.
func lastLines(text string) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-60):], "\n")
}
