package monitor

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"tidemark/internal/monitor/page"
	"tidemark/internal/retry"
)

// sampleEvery paces the readings taken while no page is open, so that one opens with its charts filled.
const sampleEvery = 5 * time.Second

func (s *Server) routeDashboard() {
	s.mux.Handle("GET /{$}", page.Confine(http.HandlerFunc(s.servePage)))
	page.RouteFiles(s.mux)
	s.mux.Handle("GET /api/overview", page.Confine(s.guard.protect(http.HandlerFunc(s.serveOverview))))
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
	_, _ = w.Write(page.Dashboard)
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
