package testbed

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
)

const (
	loopback = "127.0.0.1"
	// patience bounds every wait for a server. It is long because CI machines are busy.
	patience = 3 * time.Minute
)

// server is a container with fixed ports, or nothing when the server is embedded.
type server struct {
	resources
	// Container is nil for an embedded server.
	Container *testcontainers.DockerContainer

	addrs  []string
	ready  func(context.Context) error
	adjust func(*container.HostConfig) // optional
}

// Embedded reports whether this is kfake or miniredis rather than the real thing.
func (s *server) Embedded() bool { return s.Container == nil }

// Kill ends the server as a crash would. Its files stay.
func (s *server) Kill(ctx context.Context) error {
	if s.Embedded() {
		return ErrNoDocker
	}
	return s.Container.Stop(ctx, new(time.Duration(0)))
}

// Revive starts a killed server on the same ports, and waits until it answers.
func (s *server) Revive(ctx context.Context) error {
	if err := s.Container.Start(ctx); err != nil {
		return err
	}
	return s.awaitReady(ctx)
}

// Restart kills the server and revives it.
func (s *server) Restart(ctx context.Context) error {
	if err := s.Kill(ctx); err != nil {
		return err
	}
	return s.Revive(ctx)
}

// publish reserves an address that is the same inside and outside the container, so that servers
// can advertise it to each other and to clients.
func (s *server) publish() string {
	addr := FreeAddr()
	s.addrs = append(s.addrs, addr)
	return addr
}

func (s *server) run(ctx context.Context, image string, options ...testcontainers.ContainerCustomizer) (err error) {
	bindings := network.PortMap{}
	for _, addr := range s.addrs {
		port := portOf(addr)
		bindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback), HostPort: port}}
		options = append(options, testcontainers.WithExposedPorts(port))
	}
	options = append(options, testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
		if host.PortBindings = bindings; s.adjust != nil {
			s.adjust(host)
		}
	}))
	s.Container, err = testcontainers.Run(ctx, image, options...)
	s.own(func() error { return testcontainers.TerminateContainer(s.Container, testcontainers.StopTimeout(0)) })
	return err
}

// awaitReady gives up early, with the container's log, if the container exits.
func (s *server) awaitReady(ctx context.Context) error {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	err := await(waiting, func() error {
		if state, err := s.Container.State(ctx); err == nil && !state.Running {
			giveUp()
			return fmt.Errorf("exited with code %d", state.ExitCode)
		}
		attempt, cancel := context.WithTimeout(waiting, 5*time.Second)
		defer cancel()
		return s.ready(attempt)
	})
	if err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", s.Container.Image, err, ContainerLog(s.Container))
	}
	return nil
}

func (s *server) exec(ctx context.Context, command ...string) error {
	code, output, err := s.Container.Exec(ctx, command, tcexec.Multiplexed())
	if err != nil || code == 0 {
		return err
	}
	text, _ := io.ReadAll(output)
	return fmt.Errorf("%s: exit code %d: %s", strings.Join(command, " "), code, text)
}

// ContainerLog returns the end of a container's output, for failure messages.
func ContainerLog(c testcontainers.Container) string {
	output, err := c.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer output.Close()
	text, _ := io.ReadAll(output)
	return lastLines(string(text))
}

// Ports lie below the ephemeral range, so no outgoing connection takes one while its server is down,
// and span less than the 10,000 that Redis Cluster adds for its bus.
const firstPort, portCount = 20000, 10000

var (
	portOffset = rand.Int32N(portCount) // keeps test processes apart
	portsTried atomic.Int32
)

// FreeAddr returns a loopback address that nothing listens on, and a different one each time.
func FreeAddr() string {
	for range portCount {
		addr := fmt.Sprintf("%s:%d", loopback, firstPort+(portOffset+portsTried.Add(1))%portCount)
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
	panic("testbed: cannot listen on any loopback port")
}

func portOf(addr string) string { return strings.TrimPrefix(addr, loopback+":") }
