package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const (
	imageName    = "tidemark-test"
	imageVersion = "0.0.0-test"
	maxImageSize = 90_000_000 // unpacked; docs/deploy.md says what takes the room
)

var buildImageOnce = sync.OnceValue(func() error {
	args := []string{"build", "--tag", imageName, "--build-arg", "VERSION=" + imageVersion}
	if builder := os.Getenv("TIDEMARK_BUILDER_IMAGE"); builder != "" {
		args = append(args, "--build-arg", "BUILDER="+builder)
	}
	_, err := testbed.Docker(context.Background(), nil, append(args, "..")...)
	return err
})

func buildImage(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds the image")
	}
	testbed.Check(t, buildImageOnce())
}

func TestImageIsSmallAndUnprivileged(t *testing.T) {
	buildImage(t)
	engine, err := testcontainers.NewDockerClientWithOpts(t.Context())
	testbed.Check(t, err)
	defer engine.Close()
	image, err := engine.ImageInspect(t.Context(), imageName)
	testbed.Check(t, err)
	t.Logf("the image has %d bytes", image.Size)
	if image.Size >= maxImageSize {
		t.Errorf("the limit is %d bytes", maxImageSize)
	}
	if image.Config.User != "65532:65532" {
		t.Errorf("the image runs as %q", image.Config.User)
	}
}

func TestImageRunsTheDemoOnAReadOnlyRoot(t *testing.T) {
	buildImage(t)
	printed, err := testbed.Docker(t.Context(), nil, "run", "--rm", "--read-only", "--network", "none", imageName, "demo", "--for", "15s")
	testbed.Check(t, err)
	if !strings.Contains(printed, "stats:truck-1:") {
		t.Errorf("no result in:\n%s", printed)
	}
}

func TestImageRunsTheMountedJob(t *testing.T) {
	buildImage(t)
	ctx := t.Context()
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{})
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	testbed.Check(t, kafka.CreateTopic(ctx, "telemetry", 1))
	for second, temperature := range []int{20, 25} {
		stamp := time.Date(2026, 1, 1, 0, 0, 1+second, 0, time.UTC)
		event := fmt.Appendf(nil, `{"deviceId":"a","ts":%q,"temperature":%d}`, stamp.Format(time.RFC3339), temperature)
		testbed.Check(t, kafka.Produce(ctx, &kgo.Record{Topic: "telemetry", Timestamp: stamp, Value: event}))
	}
	job := runImage(t, kafka, redis)

	const end = "2026-01-01T00:00:10.0000000Z"
	want := testbed.Hashes{"stats:a:" + end: {"deviceId": "a", "windowEnd": end, "n": "2", "mean": "22.5"}}
	testbed.Eventually(t, func() error {
		got, err := testbed.ReadHashes(ctx, redis.Client, "stats:")
		if err == nil && !reflect.DeepEqual(got.Columns(), want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	})
	testbed.Eventually(t, func() error {
		state, err := job.State(ctx)
		if err == nil && state.Health.Status != container.Healthy {
			return fmt.Errorf("the container is %s", state.Health.Status)
		}
		return err
	})
	expectImageVersion(t, job)

	testbed.Check(t, job.Stop(ctx, new(time.Minute)))
	state, err := job.State(ctx)
	testbed.Check(t, err)
	if state.ExitCode != 0 {
		t.Errorf("exit code %d after SIGTERM", state.ExitCode)
	}
}

// runImage starts the image's default command, as locked down as in Kubernetes. It shares the broker's
// network, where the loopback address that the broker advertises is right.
func runImage(t *testing.T, kafka *testbed.Kafka, redis *testbed.Redis) testcontainers.Container {
	t.Helper()
	redisHost, err := redis.Container.ContainerIP(t.Context())
	testbed.Check(t, err)
	_, redisPort, err := net.SplitHostPort(redis.Addr)
	testbed.Check(t, err)
	jobDir, err := filepath.Abs("../configs/fleet")
	testbed.Check(t, err)

	job, err := testcontainers.Run(t.Context(), imageName,
		testcontainers.WithEnv(map[string]string{"KAFKA_BROKERS": kafka.Addr, "REDIS_URL": "redis://" + net.JoinHostPort(redisHost, redisPort)}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.NetworkMode = container.NetworkMode("container:" + kafka.Container.ID)
			host.Binds = []string{jobDir + ":/etc/tidemark:ro"}
			host.ReadonlyRootfs = true
			host.CapDrop = []string{"ALL"}
		}))
	testcontainers.CleanupContainer(t, job)
	testbed.Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(testbed.ContainerLog(job))
		}
	})
	return job
}

func expectImageVersion(t *testing.T, job testcontainers.Container) {
	t.Helper()
	_, output, err := job.Exec(t.Context(), []string{"processor", "--version"}, tcexec.Multiplexed())
	testbed.Check(t, err)
	if text, _ := io.ReadAll(output); !strings.Contains(string(text), imageVersion) {
		t.Errorf("--version printed %q", text)
	}
}
