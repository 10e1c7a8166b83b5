// Package entratest gives tests a stand-in for Entra ID's token endpoint.
package entratest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"tidemark/internal/cloudlogin"
)

// ObjectID is the oid claim of every token.
const ObjectID = "object-1"

// Server issues Token(1), Token(2) and so on, for one scope.
type Server struct {
	Login   cloudlogin.Entra
	Seconds atomic.Int64 // how long the next token lasts
	Down    atomic.Bool
	issued  atomic.Int64
}

// Token is the nth token that a Server issues.
func Token(n int64) string {
	return fmt.Sprintf("header.%s.%d", base64.RawURLEncoding.EncodeToString([]byte(`{"oid":"`+ObjectID+`"}`)), n)
}

// Start starts a server for the length of the test.
func Start(t testing.TB, scope string, seconds int64) *Server {
	const secret = "s3cret"
	s := new(Server)
	s.Seconds.Store(seconds)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case s.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.FormValue("client_secret") != secret || r.FormValue("scope") != scope:
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.FormValue("client_secret"))
		default:
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": %d}`, Token(s.issued.Add(1)), s.Seconds.Load())
		}
	}))
	t.Cleanup(web.Close)
	s.Login = cloudlogin.Entra{TokenURL: web.URL, ClientID: "client", ClientSecret: secret}
	return s
}
