package cloudlogin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/cloudlogin/entratest"
	"tidemark/internal/retry"
)

func TestTokensAreKeptRenewedAndOutlastAnOutage(t *testing.T) {
	server := entratest.Start(t, "scope", 0)
	tokens, _ := server.Login.Tokens("scope")
	for i, step := range []struct {
		seconds int64
		down    bool
		want    int64 // 0 for an error that passes
	}{{100, false, 1}, {0, true, 0}, {290, false, 2}, {0, true, 2}, {3600, false, 3}, {3600, false, 3}} {
		server.Seconds.Store(step.seconds)
		server.Down.Store(step.down)
		got, err := tokens.Get(t.Context())
		if step.want == 0 && (err == nil || retry.IsPermanent(err)) || step.want != 0 && got != entratest.Token(step.want) {
			t.Fatalf("step %d: %q, %v", i, got, err)
		}
	}
	server.Login.ClientSecret = "mistyped"
	tokens, _ = server.Login.Tokens("scope")
	if _, err := tokens.Get(t.Context()); !retry.IsPermanent(err) || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("a wrong secret gave %v", err)
	}
}

// App Service names its identity endpoint in the environment, so this asks no metadata address.
func TestManagedIdentity(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "%s for %s", "expires_on": "4102444800", "token_type": "Bearer"}`, r.FormValue("client_id"), r.FormValue("resource"))
	}))
	defer agent.Close()
	t.Setenv("IDENTITY_ENDPOINT", agent.URL)
	t.Setenv("IDENTITY_HEADER", "header")
	t.Setenv("IDENTITY_SERVER_THUMBPRINT", "")
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", "")
	tokens, err := cloudlogin.Entra{Ambient: true, ClientID: "second"}.Tokens("https://service.example/.default")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := tokens.Get(t.Context()); got != "second for https://service.example" {
		t.Errorf("%q, %v", got, err)
	}
}
