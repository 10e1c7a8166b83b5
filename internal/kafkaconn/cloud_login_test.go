package kafkaconn_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/cloudlogin/entratest"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

// loginRecorder is a broker that takes any login, for about a second. It keeps the last one.
type loginRecorder struct {
	options            kafkaconn.Options
	mechanism, message atomic.Value
}

func recordLogins(t *testing.T, login kafkaconn.SASL) *loginRecorder {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	r := &loginRecorder{options: kafkaconn.Options{Brokers: fake.ListenAddrs(), SASL: &login}}
	fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		r.mechanism.Store(request.(*kmsg.SASLHandshakeRequest).Mechanism)
		return request.ResponseKind(), nil, true
	})
	fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		r.message.Store(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if response.SessionLifetimeMillis = 1200; r.mechanism.Load() == "AWS_MSK_IAM" {
			response.SASLAuthBytes = []byte("{}")
		}
		return response, nil, true
	})
	return r
}

// until uses one connection until its last login passes a test.
func (r *loginRecorder) until(t *testing.T, mechanism string, passes func(message string) bool) {
	t.Helper()
	cluster, err := kafkaconn.Connect(t.Context(), r.options, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	seed := cluster.Client().SeedBrokers()[0]
	if err := retry.Do(t.Context(), func() error {
		if _, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), seed); err != nil || passes(r.message.Load().(string)) {
			return retry.Permanent(err)
		}
		return errors.New("not yet")
	}, func(error) {}); err != nil || r.mechanism.Load() != mechanism {
		t.Fatalf("logged in by %v: %v", r.mechanism.Load(), err)
	}
}

func TestEntraLoginIsRenewed(t *testing.T) {
	entra := entratest.Start(t, "https://127.0.0.1/.default", 200)
	r := recordLogins(t, kafkaconn.SASL{Mechanism: "entra", Entra: entra.Login})
	r.until(t, "OAUTHBEARER", func(message string) bool {
		return strings.Contains(message, "auth=Bearer header.") && !strings.Contains(message, entratest.Token(1)+"\x01")
	})
	r.options.SASL.Entra.ClientSecret = "mistyped"
	if _, err := kafkaconn.Connect(t.Context(), r.options, slog.New(slog.DiscardHandler)); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "client_secret") {
		t.Errorf("a wrong secret gave %v", err)
	}
}

func TestIAMLogin(t *testing.T) {
	var asked atomic.Int64
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": "role%d", "SecretAccessKey": "k", "Token": "session", "Expiration": "2001-01-01T00:00:00Z"}`, asked.Add(1))
	}))
	defer agent.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL) // in place of the metadata address
	for _, name := range []string{
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AWS_REGION", "AWS_DEFAULT_REGION",
	} {
		t.Setenv(name, "")
	}
	r := recordLogins(t, kafkaconn.SASL{Mechanism: "aws-msk-iam", AWS: cloudlogin.AWS{AccessKeyID: "fixed", SecretAccessKey: "k"}})
	if _, err := kafkaconn.Connect(t.Context(), r.options, slog.New(slog.DiscardHandler)); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("no region gave %v", err)
	}
	t.Setenv("AWS_REGION", "eu-west-1")
	r.until(t, "AWS_MSK_IAM", func(message string) bool {
		return strings.Contains(message, `"fixed/`) && strings.Contains(message, "/eu-west-1/kafka-cluster/")
	})
	if asked.Load() != 0 {
		t.Error("the role was asked for without ambient_credentials")
	}
	r.options.SASL.AWS = cloudlogin.AWS{Ambient: true}
	r.until(t, "AWS_MSK_IAM", func(message string) bool {
		return strings.Contains(message, `"session"`) && !strings.Contains(message, `"role1/`)
	})
}
