// Package dev serves the page on which a job's query is edited, and run over a sample of its topics.
//
// The page reads events and writes files, so three things keep it to the person who started it. The server listens on
// loopback only. It refuses a request that names another host or comes from another origin, which shuts out web sites.
// And each call needs a random token, which shuts out the machine's other users.
package dev

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"tidemark/internal/monitor/page"
	"tidemark/internal/sql"
)

// DefaultRecords is the usual size of a sample.
const DefaultRecords = 100_000

// maxRequestBytes has room for two of the longest queries, escaped.
const maxRequestBytes = 8 * sql.MaxBytes

// Options says what to serve.
type Options struct {
	Path    string // of the job file
	Port    uint16 // 0 takes a free one
	Records int64  // of each stream
	Note    string // something that the page should say about saving
	Log     *slog.Logger
}

// Server serves one job's page.
type Server struct {
	http    *http.Server
	session *session
	url     string
	token   string
}

// Listen starts serving. The topics are sampled when a page first opens.
func Listen(ctx context.Context, options Options) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", options.Port))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	s := &Server{http: page.NewServer(page.Confine(fromOwnPage(mux)), options.Log), session: newSession(options), token: rand.Text()}
	// A browser sends the fragment to no server, not even in a Referer.
	s.url = fmt.Sprintf("http://%s/#%s", listener.Addr(), s.token)
	page.RouteFiles(mux)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page.Dev) })
	mux.Handle("POST /api/open", call(s.token, s.session.open))
	mux.Handle("POST /api/run", call(s.token, s.session.run))
	mux.Handle("POST /api/save", call(s.token, s.session.saveQuery))
	mux.Handle("POST /api/case", call(s.token, s.session.saveCase))
	go func() { _ = s.http.Serve(listener) }() // it ends at Close
	return s, nil
}

func fromOwnPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); !page.IsForLoopback(r) || origin != "" && origin != "http://"+r.Host {
			http.Error(w, "this server answers only its own page, at the address that it printed", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// call serves a function of the page's. Its error is the text of a reply with status 422.
func call[Request, Reply any](token string, answer func(context.Context, Request) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !page.HasToken(r, token) {
			http.Error(w, "open the whole address that the command printed: it ends in a token, which is new at each start", http.StatusUnauthorized)
			return
		}
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := answer(r.Context(), request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// URL is the page's address, with its token.
func (s *Server) URL() string { return s.url }

// Close stops serving.
func (s *Server) Close() {
	_ = s.http.Close()
	s.session.close()
}
