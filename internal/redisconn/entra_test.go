package redisconn

import (
	"crypto/tls"
	"encoding/pem"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"tidemark/internal/cloudlogin/entratest"
	"tidemark/internal/credential"
	"tidemark/internal/retry"
)

func TestEntraConnectionsLogInAgainWithNewTokens(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	server, err := miniredis.RunTLS(&tls.Config{Certificates: web.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	defer func(life time.Duration) { entraConnectionLife = life }(entraConnectionLife)
	entraConnectionLife = time.Nanosecond

	entra := entratest.Start(t, entraScope, 3600)
	cfg := Options{URL: credential.Secret("rediss://" + server.Addr()), TLS: &credential.TLS{CAFile: authority}, Entra: &entra.Login, AcceptEviction: true}
	server.RequireUserAuth(entratest.ObjectID, entratest.Token(1))
	conn, err := Connect(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()

	entra.Seconds.Store(200) // so near its end that each connection asks for another
	options, err := clientOptions(cfg)
	if err != nil {
		t.Fatal(err)
	}
	client := nodeClient(options, server.Addr())
	defer client.Close()
	for n := int64(2); n < 5; n++ {
		before := server.TotalConnectionCount()
		server.RequireUserAuth(entratest.ObjectID, entratest.Token(n))
		for server.TotalConnectionCount() == before {
			if err := client.Ping(t.Context()).Err(); err != nil {
				t.Fatalf("with token %d: %v", n, err)
			}
		}
	}

	entra.Down.Store(true)
	if _, err := Connect(t.Context(), cfg, slog.New(slog.DiscardHandler)); err == nil || retry.IsPermanent(err) {
		t.Errorf("an outage of Entra ID gave %v", err)
	}
	entra.Down.Store(false)
	entra.Login.ClientSecret = "mistyped"
	for want, wrong := range map[string]Options{
		"client_secret": cfg,
		"through TLS":   {URL: credential.Secret("redis://" + server.Addr()), Entra: cfg.Entra},
		"a password":    {URL: credential.Secret("rediss://:p@" + server.Addr()), Entra: cfg.Entra},
	} {
		if _, err := Connect(t.Context(), wrong, slog.New(slog.DiscardHandler)); !retry.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
