// Package monitor serves an instance's health, metrics and dashboard.
//
// Tasks publish their status a few times a second in any case. A scrape or a page reads only that, so
// watching a job adds no work to an event. Metrics describe this instance; the dashboard adds the reports
// that other instances leave in Redis, and describes the job.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tidemark/internal/monitor/page"
)

// TokenVariable names the environment variable that holds the token.
const TokenVariable = "TIDEMARK_DASHBOARD_TOKEN"

// Options says where and what to serve.
type Options struct {
	Address string
	// OrAnyPort takes a free loopback port if Address is in use.
	OrAnyPort bool
	// Token guards all but health and metrics. With none, they are open on loopback and off elsewhere.
	Token string
	Pprof bool
	Log   *slog.Logger
}

// Server is an instance's HTTP server. It is safe for concurrent use.
type Server struct {
	http         *http.Server
	mux          *http.ServeMux
	address      *net.TCPAddr
	guard        guard
	registry     *prometheus.Registry
	ready        atomic.Bool
	history      history
	stopSampling context.CancelFunc

	mutex  sync.Mutex
	target target
}

// Listen starts a server that is alive, not yet ready, and knows of no job.
func Listen(options Options) (*Server, error) {
	listener, err := listen(options)
	if err != nil {
		return nil, err
	}
	s := &Server{mux: http.NewServeMux(), address: listener.Addr().(*net.TCPAddr), registry: prometheus.NewRegistry()}
	s.guard = guard{token: options.Token, loopback: s.address.IP.IsLoopback()}
	s.http = page.NewServer(s.mux, options.Log)
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.route(options.Pprof)
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Log.Error("health and metrics are no longer served", "error", err.Error())
		}
	}()
	options.Log.Info("listening", "address", listener.Addr().String())
	var sampling context.Context
	if sampling, s.stopSampling = context.WithCancel(context.Background()); s.guard.off() {
		options.Log.Warn(offMessage)
	} else {
		go s.sample(sampling)
	}
	return s, nil
}

func listen(options Options) (net.Listener, error) {
	var config net.ListenConfig
	listener, err := config.Listen(context.Background(), "tcp", options.Address)
	if options.OrAnyPort && errors.Is(err, syscall.EADDRINUSE) {
		if listener, err = config.Listen(context.Background(), "tcp", "127.0.0.1:0"); err == nil {
			options.Log.Warn("the default address is in use, so this instance took a free port; choose one with --listen",
				"default", options.Address, "address", listener.Addr().String())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve health and metrics on %q: %w", options.Address, err)
	}
	return listener, nil
}

func (s *Server) route(profiles bool) {
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "alive") })
	s.mux.HandleFunc("GET /readyz", s.serveReadiness)
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	s.routeDashboard()
	if profiles {
		s.mux.Handle("GET /debug/pprof/", s.guard.protect(http.HandlerFunc(pprof.Index)))
		s.mux.Handle("GET /debug/pprof/profile", s.guard.protect(http.HandlerFunc(pprof.Profile)))
		s.mux.Handle("GET /debug/pprof/trace", s.guard.protect(http.HandlerFunc(pprof.Trace)))
	}
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if of := s.current(); of.revisionStatus().Superseded() {
		http.Error(w, describeSuperseded(of.revisionStatus()), http.StatusServiceUnavailable)
		return
	}
	// Otherwise readiness is never taken back: that would only hide the dashboard while it is most needed.
	if run := s.current().run; run != nil && run.Ready() {
		s.MarkReady()
	}
	if !s.ready.Load() {
		http.Error(w, "starting: the job has not yet checked its stored state and joined its consumer group", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}

// MarkReady passes the readiness probe from now on, for an instance that has no run to Watch as yet.
func (s *Server) MarkReady() { s.ready.Store(true) }

// HandlePost serves POST requests for a path, such as "/triggers/{name}", to those who bear the token that
// tokenFor gives. It is not the dashboard's, so that watching and starting work are granted apart. "" turns it off.
func (s *Server) HandlePost(path string, tokenFor func(*http.Request) string, handler http.Handler) {
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		switch token := tokenFor(r); {
		case token == "":
			http.Error(w, "nothing of this name has a token, and without one it cannot be called", http.StatusNotFound)
		case !page.HasToken(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send its token in the header Authorization: Bearer", http.StatusUnauthorized)
		default:
			handler.ServeHTTP(w, r)
		}
	})
}

// Register adds metrics, labelled like the job's own. It follows Attach.
func (s *Server) Register(collector prometheus.Collector) {
	prometheus.WrapRegistererWith(prometheus.Labels{"job_name": s.current().job.Name}, s.registry).MustRegister(collector)
}

// URL is the address of the dashboard.
func (s *Server) URL() string { return "http://" + s.address.String() + "/" }

// Close stops serving.
func (s *Server) Close() {
	s.stopSampling()
	_ = s.http.Close()
}
