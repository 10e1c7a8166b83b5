package monitor

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"time"

	"tidemark/internal/retry"
)

// sampleEvery paces the readings taken while no page is open, so that one opens with its charts filled.
const sampleEvery = 5 * time.Second

// contentPolicy lets the page load and call this server only, and makes the browser refuse text as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var (
	//go:embed page
	assets embed.FS
	//go:embed page/index.html
	indexPage []byte
)

func (s *Server) routeDashboard() {
	s.mux.Handle("GET /{$}", confined(http.HandlerFunc(s.servePage)))
	s.mux.Handle("GET /page/{file}", confined(http.FileServerFS(assets)))
	s.mux.Handle("GET /api/overview", confined(s.guard.protect(http.HandlerFunc(s.serveOverview))))
}

func confined(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// servePage sends the page even to those who lack the token: it holds no data, and asks them for it.
func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	status, refusal := s.guard.check(w.Header(), r)
	if status == http.StatusForbidden {
		http.Error(w, refusal, status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(indexPage)
}

func (s *Server) serveOverview(w http.ResponseWriter, _ *http.Request) {
	of := s.current()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(newOverview(&of, &s.history))
}

func (s *Server) sample(ctx context.Context) {
	for retry.Sleep(ctx, sampleEvery) == nil {
		if of := s.current(); of.run != nil {
			s.history.record(readJobStatus(&of))
		}
	}
}
