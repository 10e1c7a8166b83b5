package kafkaconn_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/credential"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/retry"
)

const secret = "hunter2-secret"

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	kafkatest.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

// loopbackIdentity borrows the standard library's test certificate for 127.0.0.1.
func loopbackIdentity(t *testing.T) (identity []tls.Certificate, certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	identity = server.TLS.Certificates
	key, err := x509.MarshalPKCS8PrivateKey(identity[0].PrivateKey)
	kafkatest.Check(t, err)
	return identity, writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity[0].Certificate[0]})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestConnectNamesEachMismatch(t *testing.T) {
	identity, cert, key := loopbackIdentity(t)
	secure := []kfake.Opt{kfake.TLS(&tls.Config{Certificates: identity})}
	mutual := []kfake.Opt{kfake.TLS(&tls.Config{Certificates: identity, ClientAuth: tls.RequireAnyClientCert})}
	accounts := func(method string) []kfake.Opt {
		return []kfake.Opt{kfake.EnableSASL(), kfake.Superuser(method, "ann", secret)}
	}
	login := func(mechanism string, password credential.Secret) kafkaconn.Options {
		return kafkaconn.Options{SASL: &kafkaconn.SASL{Mechanism: mechanism, Username: "ann", Password: password}}
	}
	for name, test := range map[string]struct {
		broker []kfake.Opt
		cfg    kafkaconn.Options
		want   string // "" for success
	}{
		"TLS":                   {secure, kafkaconn.Options{TLS: &credential.TLS{CAFile: cert}}, ""},
		"TLS left out":          {secure, kafkaconn.Options{}, "speaks TLS"},
		"unknown authority":     {secure, kafkaconn.Options{TLS: &credential.TLS{}}, "cannot trust"},
		"another name":          {secure, kafkaconn.Options{TLS: &credential.TLS{CAFile: cert, ServerName: "other.test"}}, "other.test"},
		"missing CA file":       {secure, kafkaconn.Options{TLS: &credential.TLS{CAFile: cert + "x"}}, "CA file"},
		"mutual TLS":            {mutual, kafkaconn.Options{TLS: &credential.TLS{CAFile: cert, CertFile: cert, KeyFile: key}}, ""},
		"no client certificate": {mutual, kafkaconn.Options{TLS: &credential.TLS{CAFile: cert}}, "client certificate"},
		"plain":                 {accounts("PLAIN"), login("plain", secret), ""},
		"scram 256":             {accounts("SCRAM-SHA-256"), login("scram-sha-256", secret), ""},
		"scram 512":             {accounts("SCRAM-SHA-512"), login("scram-sha-512", secret), ""},
		"wrong plain":           {accounts("PLAIN"), login("plain", secret+"!"), `credentials of user "ann"`},
		"wrong scram":           {accounts("SCRAM-SHA-512"), login("scram-sha-512", secret+"!"), `credentials of user "ann"`},
		"SASL left out":         {accounts("PLAIN"), kafkaconn.Options{}, "add sasl"},
		"unknown mechanism":     {nil, login("gssapi", secret), "gssapi"},
		"version cap":           {nil, kafkaconn.Options{MaxVersion: "2.1"}, ""},
		"version too old":       {nil, kafkaconn.Options{MaxVersion: "0.10.2"}, "0.11"},
		"no such version":       {nil, kafkaconn.Options{MaxVersion: "9.99"}, "9.99"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.cfg.Brokers = kafkatest.Start(t, append(test.broker, kfake.NumBrokers(1))...).ListenAddrs()
			if test.want == "" {
				kafkatest.Connect(t, test.cfg)
				return
			}
			_, err := kafkaconn.Connect(t.Context(), test.cfg, kafkatest.Silent)
			kafkatest.WantPermanent(t, err, test.want, test.cfg.Brokers[0])
			if strings.Contains(err.Error(), secret) {
				t.Errorf("%q holds the password", err)
			}
		})
	}
}

func TestConnectNeedsOneLiveSeed(t *testing.T) {
	gone := kfake.MustCluster(kfake.NumBrokers(1))
	dead, live := gone.ListenAddrs(), kafkatest.Start(t).ListenAddrs()
	gone.Close()
	_, err := kafkaconn.Connect(t.Context(), kafkaconn.Options{Brokers: dead}, kafkatest.Silent)
	if err == nil || retry.IsPermanent(err) || !strings.Contains(err.Error(), "cannot reach Kafka at "+dead[0]) {
		t.Errorf("want a passing failure to reach it, got %v", err)
	}
	kafkatest.Connect(t, kafkaconn.Options{Brokers: append(dead, live[0])})
}

// bearerBroker accepts one OAuth token, and quotes any other in its refusal. The fake has no such mechanism itself.
func bearerBroker(t *testing.T, token string) []string {
	fake := kafkatest.Start(t, kfake.NumBrokers(1))
	fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		switch request := request.(type) {
		case *kmsg.SASLHandshakeRequest:
			return request.ResponseKind(), nil, true
		case *kmsg.SASLAuthenticateRequest:
			response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
			if sent := string(request.SASLAuthBytes); !strings.Contains(sent, "Bearer "+token+"\x01") {
				response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, &sent
			}
			return response, nil, true
		}
		return nil, nil, false
	})
	return fake.ListenAddrs()
}

func TestOAuth(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, password, _ := r.BasicAuth(); password != secret || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password+r.FormValue("client_secret"))
			return
		}
		fmt.Fprint(w, `{"access_token":"good","expires_in":3600}`)
	}))
	defer endpoint.Close()
	brokers := bearerBroker(t, "good")
	for want, login := range map[string][]kafkaconn.SASL{
		"": {
			{TokenFile: writeFile(t, []byte("\uFEFFgood\r\n"))},
			{TokenURL: endpoint.URL, Username: "app", Password: secret, Scopes: []string{"kafka"}},
		},
		"refused the OAuth token": {{TokenFile: writeFile(t, []byte(secret))}},
		"no such file":            {{TokenFile: filepath.Join(t.TempDir(), "absent")}},
		"answered 401":            {{TokenURL: endpoint.URL, Username: "app", Password: secret + "!"}},
	} {
		for _, login := range login {
			login.Mechanism = "oauthbearer"
			cfg := kafkaconn.Options{Brokers: brokers, SASL: &login}
			if want == "" {
				kafkatest.Connect(t, cfg)
				continue
			}
			_, err := kafkaconn.Connect(t.Context(), cfg, kafkatest.Silent)
			if kafkatest.WantPermanent(t, err, want); strings.Contains(err.Error(), secret) {
				t.Errorf("%q holds the secret", err)
			}
		}
	}
}

func TestEventHubsLimits(t *testing.T) {
	fake := kafkatest.Start(t, kfake.SeedTopics(1, "hub"))
	client, err := kafkatest.Connect(t, kafkaconn.Options{Brokers: fake.ListenAddrs(), EventHubs: true}).NewClient()
	kafkatest.Check(t, err)
	defer client.Close()
	record := &kgo.Record{Topic: "hub", Value: make([]byte, 10_000)}
	kafkatest.Check(t, client.ProduceSync(t.Context(), record).FirstErr())
	if limit := client.OptValue(kgo.BrokerMaxWriteBytes); record.Attrs.CompressionType() != 0 || limit != int32(1_046_528) {
		t.Errorf("compression %d, request limit %v", record.Attrs.CompressionType(), limit)
	}
}

func TestPartitionsAreFreshAndNeverCreated(t *testing.T) {
	t.Parallel()
	fake, cluster := kafkatest.StartAndConnect(t, kfake.SeedTopics(2, "telemetry"), kfake.AllowAutoTopicCreation())
	for want := int32(2); want < 5; want++ {
		counts, err := cluster.Partitions(t.Context(), "telemetry", "telemetry")
		if err != nil || counts["telemetry"] != want {
			t.Fatalf("got %v, %v; want %d", counts, err, want)
		}
		_, err = cluster.Admin().CreatePartitions(t.Context(), 1, "telemetry")
		kafkatest.Check(t, err)
	}
	_, err := cluster.Partitions(t.Context(), "telemetry", "telemtry")
	kafkatest.WantPermanent(t, err, `no topic "telemtry"`, "telemetry?")
	if fake.TopicInfo("telemtry") != nil {
		t.Error("asking created the topic")
	}
	fake.Fault(kfake.Fault{Topic: "telemetry", Err: kerr.UnknownTopicOrPartition, Count: 2})
	_, err = cluster.Partitions(t.Context(), "telemetry")
	kafkatest.Check(t, err)
	fake.Fault(kfake.Fault{Topic: "telemetry", Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err = cluster.Partitions(t.Context(), "telemetry")
	kafkatest.WantPermanent(t, err, `"telemetry"`, "grant")
}

func TestEnsureTopic(t *testing.T) {
	fake, cluster := kafkatest.StartAndConnect(t)
	kafkatest.Check(t, cluster.EnsureTopic(t.Context(), "inner", 3))
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	kafkatest.Check(t, cluster.EnsureTopic(t.Context(), "inner", 3))
	kafkatest.Check(t, cluster.EnsureTopic(t.Context(), "inner", 4))
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreatePartitions}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	kafkatest.Check(t, cluster.EnsureTopic(t.Context(), "inner", 2))
	kafkatest.WantPermanent(t, cluster.EnsureTopic(t.Context(), "inner", 5), "with 4 partitions", "raise it to 5")
	kafkatest.WantPermanent(t, cluster.EnsureTopic(t.Context(), "other", 5), `create topic "other" with 5 partitions`)
}

func TestGroupQuestions(t *testing.T) {
	_, cluster := kafkatest.StartAndConnect(t, kfake.SeedTopics(2, "in"))
	expect := func(want map[string]map[int32]int64) {
		t.Helper()
		if offsets, err := cluster.GroupOffsets(t.Context(), "g"); err != nil || !reflect.DeepEqual(offsets, want) {
			t.Errorf("offsets %v, %v; want %v", offsets, err, want)
		}
		if members, err := cluster.GroupMembers(t.Context(), "g"); members != 0 || err != nil {
			t.Errorf("%d members, %v", members, err)
		}
		kafkatest.Check(t, cluster.DeleteGroup(t.Context(), "g"))
	}
	expect(map[string]map[int32]int64{})
	var offsets kadm.Offsets
	offsets.AddOffset("in", 1, 7, -1)
	kafkatest.Check(t, cluster.Admin().CommitAllOffsets(t.Context(), "g", offsets))
	expect(map[string]map[int32]int64{"in": {1: 7}})
	expect(map[string]map[int32]int64{})
}

func TestOAuthExtensions(t *testing.T) {
	brokers := bearerBroker(t, "good\x01identityPoolId=pool-2\x01logicalCluster=lkc-1")
	login := kafkaconn.SASL{Mechanism: "oauthbearer", TokenFile: writeFile(t, []byte("good"))}
	_, err := kafkaconn.Connect(t.Context(), kafkaconn.Options{Brokers: brokers, SASL: &login}, kafkatest.Silent)
	kafkatest.WantPermanent(t, err, "sasl.extensions")
	login.Extensions = map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
	kafkatest.Connect(t, kafkaconn.Options{Brokers: brokers, SASL: &login})
}

func TestEventHubsRefusingATokenDoesNotBlameAConnectionString(t *testing.T) {
	login := kafkaconn.SASL{Mechanism: "oauthbearer", TokenFile: writeFile(t, []byte("bad"))}
	_, err := kafkaconn.Connect(t.Context(), kafkaconn.Options{Brokers: bearerBroker(t, "good"), SASL: &login, EventHubs: true}, kafkatest.Silent)
	kafkatest.WantPermanent(t, err, "refused the OAuth token")
}
