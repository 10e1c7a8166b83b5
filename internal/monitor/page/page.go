// Package page holds the files of the product's pages, and what their servers need to keep other sites away from them.
package page

import (
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// contentPolicy lets a page load and call its own server only, and makes the browser refuse text as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// The pages. They hold no data, and ask for it once they are loaded.
var (
	//go:embed index.html
	Dashboard []byte
	//go:embed dev.html
	Dev []byte
)

//go:embed *.js *.css *.svg
var files embed.FS

// RouteFiles serves the pages' scripts and styles.
func RouteFiles(mux *http.ServeMux) {
	mux.Handle("GET /page/{file}", Confine(http.StripPrefix("/page", http.FileServerFS(files))))
}

// NewServer gives a server that no slow or large header can hold up.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// Confine adds the headers that every reply to a page needs.
func Confine(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// HasToken compares digests, so that the time taken does not even tell the token's length.
func HasToken(r *http.Request, token string) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// IsForLoopback reports whether a request names this machine. Any web site can point its own name at 127.0.0.1,
// but it cannot change the Host that the browser then sends.
func IsForLoopback(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}
