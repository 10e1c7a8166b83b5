package features

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const wrongPassword = "wrong-secret"

// securedSetup is a way to reach a server, and for one that must be refused, a part of the message.
type securedSetup struct{ name, settings, refusal string }

// tryServers copies an event, or expects the refusal, and looks for secrets in all that the commands print.
func (s *scenario) tryServers(refusal string, secrets ...string) {
	s.copying("", "id, n")
	s.send(`{"id":"a","n":1}`)
	printed := s.succeed(nil, "check", s.File)
	instance := s.Start("--log-level", "debug")
	if refusal == "" {
		s.awaitDocuments(numbered("1"))
	} else {
		s.Refusal(instance, refusal)
		// Beside the message and debug lines, there is only the line that gives the monitor's address.
		equal(s.t, strings.Count(instance.Log(), "\n")-strings.Count(instance.Log(), `"level":"DEBUG"`), 2)
	}
	status, code := s.Command("status")
	equal(s.t, code == 0, refusal == "")
	if refusal == "" {
		s.Stop(instance)
	}
	keepsSecrets(s.t, status+printed.Stdout()+printed.Log()+instance.Stdout()+instance.Log(), append(secrets, testbed.Password, wrongPassword)...)
}

func keepsSecrets(t *testing.T, printed string, secrets ...string) {
	for _, secret := range secrets {
		if strings.Contains(printed, secret) {
			t.Errorf("%q is in:\n%s", secret, printed)
		}
	}
}

// tokenEndpoint grants the token to the testbed's account.
func tokenEndpoint(t *testing.T, token string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != testbed.Password && r.FormValue("client_secret") != testbed.Password {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	testbed.Check(t, startSharedRedis())
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{Secured: true})
	secure, token, expired := kafka.Secure, testbed.OAuthToken(time.Now().Add(time.Hour)), testbed.OAuthToken(time.Now().Add(-time.Hour))
	at := func(addr string) string { return fmt.Sprintf("brokers: %q, tls: {ca_file: %q}", addr, secure.CAFile) }
	login := func(mechanism, password string) string {
		return fmt.Sprintf("%s, sasl: {mechanism: %s, username: %s, password: %s}", at(secure.SASL), mechanism, testbed.User, password)
	}
	bearer := func(settings string) string {
		return at(secure.SASL) + ", sasl: {mechanism: oauthbearer, " + settings + "}"
	}
	grant := fmt.Sprintf("token_url: %q, client_id: %s, client_secret: ", tokenEndpoint(t, token), testbed.User)
	t.Run("init", func(t *testing.T) { initLogsIn(t, kafka) })
	for _, setup := range []securedSetup{
		{"tls", at(secure.TLS), ""},
		{"mutual tls", fmt.Sprintf("brokers: %q, tls: {ca_file: %q, cert_file: %q, key_file: %q}", secure.MutualTLS, secure.CAFile, secure.CertFile, secure.KeyFile), ""},
		{"plain", login("plain", testbed.Password), ""},
		{"scram 256", login("scram-sha-256", testbed.Password), ""},
		{"scram 512", login("scram-sha-512", testbed.Password), ""},
		{"token file", bearer("token_file: token"), ""},
		{"token url", bearer(grant + testbed.Password), ""},
		{"unknown authority", fmt.Sprintf("brokers: %q, tls: true", secure.TLS), "certificate"},
		{"no client certificate", at(secure.MutualTLS), "cert"},
		{"wrong plain", login("plain", wrongPassword), "refused"},
		{"wrong scram", login("scram-sha-512", wrongPassword), "refused"},
		{"expired token", bearer("token_file: expired"), "refused"},
		{"wrong client secret", bearer(grant + wrongPassword), "token"},
	} {
		t.Run(setup.name, func(t *testing.T) {
			t.Parallel()
			s := scenarioOn(t, kafka, sharedRedis)
			s.kafka = "{" + setup.settings + "}"
			s.write("token", token+"\n")
			s.write("expired", expired)
			s.tryServers(setup.refusal, token, expired)
		})
	}
}

var aclRule = regexp.MustCompile("(?s)ACL SETUSER tidemark (.*?)```")

func TestSecuredRedis(t *testing.T) {
	t.Parallel()
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{TLS: true, ACL: true})
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "redis.md"))
	testbed.Check(t, err)
	command := []any{"ACL", "SETUSER", "tidemark"}
	documented := strings.NewReplacer("PASSWORD", testbed.Password, "~stats:*", "~TestSecuredRedis*").Replace(string(aclRule.FindSubmatch(page)[1]))
	for word := range strings.FieldsSeq(documented) {
		command = append(command, word)
	}
	testbed.Check(t, redis.Client.Do(t.Context(), command...).Err())
	as := func(account string) string {
		return fmt.Sprintf("{url: 'rediss://%s%s', tls: {ca_file: %q}}", account, redis.TLSAddr, redis.Certificates.CAFile)
	}
	for _, setup := range []securedSetup{
		{"documented permissions", as("tidemark:" + testbed.Password + "@"), ""},
		{"wrong password", as("tidemark:" + wrongPassword + "@"), "password"},
		{"no account", as(""), "password"},
		{"unknown authority", "rediss://tidemark:" + testbed.Password + "@" + redis.TLSAddr, "certificate"},
	} {
		t.Run(setup.name, func(t *testing.T) {
			t.Parallel()
			s := scenarioOn(t, testbed.SharedKafka(t), redis)
			s.redis = setup.settings
			s.tryServers(setup.refusal)
		})
	}
	t.Run("indexes and capped sets", func(t *testing.T) {
		s := scenarioOn(t, testbed.SharedKafka(t), redis)
		s.redis = as("tidemark:" + testbed.Password + "@")
		s.define(`inputs: {e: NAME-in}
outputs:
  kept: {redis: {prefix: NAME, id: [id, n], index: {by: id}}}
  expiring: {redis: {prefix: NAME-json, type: json, id: [id, n], index: {by: id}, ttl: 1h}}
  top: {redis: {prefix: NAME-top, type: sorted_set, member: n, score: n, max_len: 1}}
query: SELECT id, n INTO kept FROM e SELECT id, n INTO expiring FROM e SELECT n INTO top FROM e`)
		s.send(`{"id":"a","n":1}`, `{"id":"a","n":2}`)
		s.runToEnd()
		for key, want := range map[string]string{"NAME-index:a": "NAME:a:1 NAME:a:2", "NAME-json-index:a": "NAME-json:a:1 NAME-json:a:2", "NAME-top": "2"} {
			equal(t, s.Redis.ZRange(t.Context(), s.named(key), 0, -1).Val(), strings.Fields(s.named(want)))
		}
	})
}

func TestCheckNeitherPrintsNorDialsAConnectionString(t *testing.T) {
	s := newScenario(t)
	var dialled atomic.Bool
	hub := httptest.NewUnstartedServer(nil)
	hub.Config.ConnState = func(net.Conn, http.ConnState) { dialled.Store(true) }
	hub.Start()
	s.kafka = `{event_hubs: "${HUBS}"}`
	s.copying("", "id")
	endpoint := fmt.Sprintf("HUBS=Endpoint=sb://%s/;", hub.Listener.Addr())
	good := s.succeed([]string{endpoint + "SharedAccessKeyName=reader;SharedAccessKey=" + testbed.Password}, "check", s.File)
	bad := testbed.Processor(t, []string{endpoint + "SharedAccessKey=" + testbed.Password}, "check", s.File)
	s.Refusal(bad, "expected a connection string")
	keepsSecrets(t, good.Stdout()+good.Log()+bad.Log(), testbed.Password)
	hub.Close()
	equal(t, dialled.Load(), false)
}

func TestInputAndOutputOnAnotherCluster(t *testing.T) {
	s := newScenario(t)
	// An embedded broker is a second cluster at no cost.
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "far-in", "far-out"))
	s.must(err)
	t.Cleanup(cluster.Close)
	far := cluster.ListenAddrs()[0]
	producer, err := kgo.NewClient(kgo.SeedBrokers(far), kgo.DefaultProduceTopic("far-in"))
	s.must(err)
	defer producer.Close()
	s.must(producer.ProduceSync(t.Context(), kgo.StringRecord(`{"id":"a","n":1}`)).FirstErr())
	s.send(`{"id":"near"}`)
	outputs := fmt.Sprintf("outputs: {here: {redis: {prefix: NAME, id: id}}, there: {kafka: {topic: far-out, brokers: %q}}}\n", far)
	inputs := fmt.Sprintf("inputs: {near: NAME-in, far: {topic: far-in, kafka: %q}}\n", far)
	s.define(inputs + outputs + "query: SELECT id, n INTO here FROM far SELECT id INTO there FROM near")
	instance := s.Start()
	s.awaitDocuments(numbered("1"))
	equal(t, string(s.consume(far, "far-out", 1)[0].Value), `{"id":"near"}`)
	s.Stop(instance)

	// With no input at all in the job's own cluster, its group has no topic there to place.
	s.Name += "-far"
	s.define(fmt.Sprintf("inputs: {far: {topic: far-in, kafka: %q}}\n", far) + outputs + "query: SELECT id, n + 1 AS n INTO here FROM far")
	s.Start()
	s.awaitDocuments(numbered("2"))
}
