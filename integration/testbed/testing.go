package testbed

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// What the tests of one package share. Each is made on first use, and removed by Main.
var (
	sharedBroker  *Kafka
	sharedCluster *KafkaCluster
	sharedDir     string

	startSharedKafka = sync.OnceValue(func() (err error) {
		sharedBroker, err = StartKafka(context.Background(), KafkaOptions{})
		return err
	})
	startSharedCluster = sync.OnceValue(func() (err error) {
		sharedCluster, err = StartKafkaCluster(context.Background())
		return err
	})
	buildSharedBinary = sync.OnceValues(func() (_ string, err error) {
		if built := os.Getenv("TIDEMARK_PROCESSOR"); built != "" {
			return built, nil
		}
		if sharedDir, err = os.MkdirTemp("", "testbed-"); err != nil {
			return "", err
		}
		return BuildProcessor(context.Background(), sharedDir)
	})
)

// Main is the whole body of TestMain in a package that uses [SharedKafka], [SharedKafkaCluster], [Binary] or [Processor].
func Main(m *testing.M) {
	m.Run()
	err := os.RemoveAll(sharedDir)
	if sharedBroker != nil {
		err = errors.Join(err, sharedBroker.Close())
	}
	if sharedCluster != nil {
		err = errors.Join(err, sharedCluster.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// Check fails the test on an error, or skips it if the error is [ErrNoDocker].
func Check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNoDocker) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Start calls one of the Start functions, and closes the server when the test ends.
func Start[Options any, Server io.Closer](t testing.TB, start func(context.Context, Options) (Server, error), options Options) Server {
	t.Helper()
	server, err := start(t.Context(), options)
	Check(t, err)
	t.Cleanup(func() { Check(t, server.Close()) })
	return server
}

// SharedKafka returns the package's broker. Tests that share it use topics and job names of their own;
// one that restarts it or uses its proxy must not run in parallel with those that would notice.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	Check(t, startSharedKafka())
	return sharedBroker
}

// SharedKafkaCluster returns the package's cluster, and heals its brokers when the test ends. Tests take turns with it.
func SharedKafkaCluster(t testing.TB) *KafkaCluster {
	t.Helper()
	Check(t, startSharedCluster())
	t.Cleanup(func() {
		for _, broker := range sharedCluster.Brokers {
			Check(t, broker.Heal(context.Background()))
		}
	})
	return sharedCluster
}

// Binary returns the path of the processor, which is built once.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := buildSharedBinary()
	Check(t, err)
	return binary
}

// Processor starts the processor with further environment variables. When the test ends it is killed,
// and its log is shown if the test failed.
func Processor(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	command := exec.Command(Binary(t), args...)
	command.Env = append(os.Environ(), env...)
	process, err := StartProcess(command)
	Check(t, err)
	t.Cleanup(func() {
		Check(t, process.Close())
		if t.Failed() {
			t.Logf("log of processor %d %q:\n%s", process.Pid, args, lastLines(process.Log()))
		}
	})
	return process
}

// Eventually calls check until it returns nil, and fails the test with its last error after three minutes.
// For another limit, use [Poll].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Check(t, await(t.Context(), check))
}
