package objectstore

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tidemark/internal/credential"
	"tidemark/internal/retry"
)

const secret = "hunter2"

func get(t *testing.T, url string, access Access) (string, error) {
	t.Helper()
	store, err := Open(Options{URL: url, Access: access})
	if err != nil {
		return "", err
	}
	content, err := store.Get(t.Context(), "a")
	return string(content), err
}

func TestFailuresAreClassifiedAndHoldNoSecret(t *testing.T) {
	defer func(usual time.Duration) { silence = usual }(silence)
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String()+secret, code) }
	}
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}
	for name, c := range map[string]struct {
		handler   http.HandlerFunc
		permanent bool
		want      string
	}{
		"busy":         {status(503), false, "503"},
		"throttled":    {status(429), false, "429"},
		"forbidden":    {status(403), true, "check the credentials"},
		"other server": {status(404), true, "check the endpoint"},
		"cut off":      {cutOff, false, "unexpected EOF"},
		"silent":       {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, false, "timeout"},
	} {
		if silence = time.Minute; name == "silent" {
			silence = 100 * time.Millisecond
		}
		server := httptest.NewServer(c.handler)
		for url, access := range map[string]Access{
			"s3://bucket":     {Endpoint: server.URL, Region: "r", AccessKeyID: "id", SecretAccessKey: secret, SessionToken: secret},
			"azblob://bucket": {Endpoint: server.URL + "/account", SAS: "sig=" + secret},
		} {
			_, err := get(t, url, access)
			if text := fmt.Sprint(err); retry.IsPermanent(err) != c.permanent || IsMissing(err) || !strings.Contains(text, c.want) || strings.Contains(text, secret) {
				t.Errorf("%s, %s: %v (permanent: %v)", name, url, err, retry.IsPermanent(err))
			}
		}
		server.Close()
	}
}

func TestEntraTokensAreRenewed(t *testing.T) {
	var issued atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/token":
			fmt.Fprint(w, r.Header.Get("Authorization"))
		case r.FormValue("client_secret") != secret || r.FormValue("scope") != "https://storage.azure.com/.default":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client"}`)
		default:
			fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": -1}`, issued.Add(1))
		}
	}))
	defer server.Close()
	access := Access{Endpoint: server.URL, TokenURL: server.URL + "/token", ClientID: "id", ClientSecret: secret}
	if _, err := get(t, "azblob://bucket", access); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "tls.ca_file") {
		t.Errorf("with an unknown authority: %v", err)
	}
	access.TLS = &credential.TLS{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	if err := os.WriteFile(access.TLS.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := Open(Options{URL: "azblob://bucket", Access: access})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Bearer t1", "Bearer t2"} {
		if got, err := store.Get(t.Context(), "a"); string(got) != want {
			t.Errorf("sent %q, want %q (%v)", got, want, err)
		}
	}
	access.ClientSecret = "wrong"
	if _, err := get(t, "azblob://bucket", access); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "Entra ID: the server answered 401 invalid_client") {
		t.Errorf("with a wrong secret: %v", err)
	}
}

// The variables send the request for credentials to the mock, as a container's agent would have it.
func TestAmbientCredentialsAreUsedOnlyWhenAskedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		if r.URL.Path == "/agent" {
			fmt.Fprint(w, `{"AccessKeyId": "ambient", "SecretAccessKey": "k", "Expiration": "2100-01-01T00:00:00Z"}`)
		} else {
			fmt.Fprint(w, r.Header.Get("Authorization"))
		}
	}))
	defer server.Close()
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL+"/agent")
	for _, ambient := range []bool{false, true} {
		signature, err := get(t, "s3://bucket", Access{Endpoint: server.URL, Region: "r", Ambient: ambient})
		if err != nil || strings.Contains(signature, "Credential=ambient/") != ambient {
			t.Errorf("ambient: %v: signed with %q (%v)", ambient, signature, err)
		}
	}
}

func TestSecretsStayOutOfURLsAndEncodings(t *testing.T) {
	for _, url := range []string{
		"s3://id:" + secret + "@bucket", "s3://id:a/" + secret + "@bucket", "azblob://c?sig=" + secret, "https://a.example/c?sig=" + secret,
		"s3://", "s3://bucket/../" + secret, "file://relative/" + secret,
	} {
		if _, err := ParseURL(url); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", url, err)
		}
	}
	encoded, _ := json.Marshal(Options{URL: "s3://bucket", Access: Access{AccessKeyID: "id", SecretAccessKey: secret}})
	if string(encoded) != `{"URL":"s3://bucket"}` {
		t.Errorf("encoded as %s", encoded)
	}
}
