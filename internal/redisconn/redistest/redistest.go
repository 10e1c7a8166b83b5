// Package redistest gives tests an in-process Redis whose replies can be lost.
package redistest

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"tidemark/internal/credential"
	"tidemark/internal/redisconn"
)

// ErrLostReply is what a call gives when LoseReply has struck it.
var ErrLostReply = errors.New("the reply was lost")

// Server is a miniredis and a connection to it.
type Server struct {
	*miniredis.Miniredis
	Conn *redisconn.Conn

	// BeforePipeline, if set, runs before each pipeline, as scripts and chunks are sent in.
	BeforePipeline func()
	// Resend runs each pipeline twice, as go-redis does after a timeout.
	Resend bool

	untilLoss atomic.Int64
}

// Start starts a server for the length of the test.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Miniredis: miniredis.RunT(t)}
	s.Conn = Connect(t, redisconn.Options{URL: credential.Secret("redis://" + s.Addr())})
	s.Conn.Client.AddHook(faults{s})
	return s
}

// Connect connects for the length of the test.
func Connect(t testing.TB, cfg redisconn.Options) *redisconn.Conn {
	t.Helper()
	conn, err := redisconn.Connect(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// LoseReply lets the nth pipeline from now run and then fail with ErrLostReply; 0 loses none.
func (s *Server) LoseReply(n int) { s.untilLoss.Store(int64(n)) }

type faults struct{ server *Server }

func (faults) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (faults) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (f faults) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if f.server.BeforePipeline != nil {
			f.server.BeforePipeline()
		}
		err := next(ctx, commands)
		if err == nil && f.server.Resend {
			err = next(ctx, commands)
		}
		if err == nil && f.server.untilLoss.Add(-1) == 0 {
			return ErrLostReply
		}
		return err
	}
}
