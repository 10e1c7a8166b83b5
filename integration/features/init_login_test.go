package features

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

// initLogsIn runs init against a secured cluster, and then the job that it wrote.
func initLogsIn(t *testing.T, kafka *testbed.Kafka) {
	const topic = "init-login"
	testbed.Check(t, kafka.CreateTopic(t.Context(), topic, 1))
	testbed.Check(t, kafka.Produce(t.Context(), &kgo.Record{Topic: topic, Value: []byte(`{"heat":7}`)}))
	secure, user := kafka.Secure, "KAFKA_USERNAME="+testbed.User
	login := func(kind string) []string {
		return []string{"--brokers", secure.SASL, "--ca-file", secure.CAFile, "--login", kind}
	}
	grant := []string{
		"KAFKA_TOKEN_URL=" + tokenEndpoint(t, testbed.OAuthToken(time.Now().Add(time.Hour))), "KAFKA_CLIENT_ID=" + testbed.User, "KAFKA_CLIENT_SECRET=" + testbed.Password,
	}
	for _, c := range []struct {
		flags, env []string
		refusal    string
	}{
		{login("SCRAM-SHA-512"), []string{user, "KAFKA_PASSWORD=" + testbed.Password}, ""},
		{login("oauthbearer"), grant, ""},
		{[]string{"--brokers", secure.MutualTLS, "--ca-file", secure.CAFile, "--cert-file", secure.CertFile, "--key-file", secure.KeyFile}, nil, ""},
		{login("plain"), []string{user, "KAFKA_PASSWORD=" + wrongPassword}, "refused"},
		{login("plain"), []string{user}, "KAFKA_PASSWORD is not set"},
		{login("me:" + wrongPassword), nil, "--login is one of"},
		// A login turns on TLS, and this broker's authority is not among the system's.
		{[]string{"--brokers", secure.SASL, "--login", "plain"}, []string{user, "KAFKA_PASSWORD=" + testbed.Password}, "certificate"},
	} {
		path := filepath.Join(t.TempDir(), "job.yaml")
		run := func(args ...string) string {
			process := testbed.Processor(t, c.env, args...)
			_, err := process.Wait(t.Context())
			testbed.Check(t, err)
			return process.Stdout() + process.Log()
		}
		printed, want := run(append([]string{"init", "--topic", topic, "--output", path}, c.flags...)...), c.refusal
		written, err := os.ReadFile(path)
		if c.refusal == "" {
			printed, want = printed+run("preview", path, "--json"), `"mean":7.0`
		}
		if (err == nil) != (c.refusal == "") || !strings.Contains(printed, want) {
			t.Errorf("%v: want %q, got %v and:\n%s", c.flags, want, err, printed)
		}
		keepsSecrets(t, printed+string(written), testbed.Password, wrongPassword)
	}
}
