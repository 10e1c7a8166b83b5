package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

func TestComposeFileProducesResults(t *testing.T) {
	buildImage(t)
	ctx := t.Context()
	kafkaAddr, redisAddr, dashboardAddr := testbed.FreeAddr(), testbed.FreeAddr(), testbed.FreeAddr()
	composeUp(t, map[string]string{"KAFKA_PORT": kafkaAddr, "REDIS_PORT": redisAddr, "DASHBOARD_PORT": dashboardAddr})

	results := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer results.Close()
	testbed.Eventually(t, func() error {
		hashes, err := testbed.ReadHashes(ctx, results, "stats:")
		for _, fields := range hashes {
			if fields["n"] != "" && fields["mean"] != "" {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no result among %d hashes", len(hashes)))
	})

	testbed.Eventually(t, func() error {
		response, err := http.Get("http://" + dashboardAddr + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New("/readyz: " + response.Status)
		}
		return nil
	})

	// Autoscalers read the offsets that the job commits under its name.
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(kafkaAddr))
	testbed.Check(t, err)
	defer admin.Close()
	testbed.Eventually(t, func() error {
		offsets, err := admin.FetchOffsets(ctx, "fleet")
		if len(offsets["telemetry"]) == 0 {
			return errors.Join(err, errors.New("the group has committed nothing"))
		}
		return nil
	})
}

// composeUp runs the Compose file until the test ends, with each port variable set from its address.
func composeUp(t *testing.T, addrs map[string]string) {
	t.Helper()
	env := []string{"TIDEMARK_IMAGE=" + imageName, "TIDEMARK_DASHBOARD_TOKEN=a-token-for-the-compose-test"}
	for variable, addr := range addrs {
		_, port, err := net.SplitHostPort(addr)
		testbed.Check(t, err)
		env = append(env, variable+"="+port)
	}
	compose := func(args ...string) string {
		project := []string{"compose", "--file", "../deploy/compose.yaml", "--project-name", fmt.Sprint("tidemark-test-", os.Getpid())}
		output, err := testbed.Docker(context.Background(), env, append(project, args...)...)
		testbed.Check(t, err)
		return output
	}
	t.Cleanup(func() { compose("down", "--volumes", "--timeout", "0") })
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose("logs", "--tail", "30"))
		}
	})
	compose("up", "--detach", "--no-build")
}
