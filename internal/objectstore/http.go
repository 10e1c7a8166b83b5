package objectstore

import (
	"context"
	"net"
	"net/http"
	"time"

	"tidemark/internal/credential"
)

// silence is how long a server may neither send nor take a byte. A limit on the whole request would fail large objects.
var silence = 30 * time.Second

func newTransport(files *credential.TLS) (*http.Transport, error) {
	config, err := files.Config()
	if err != nil {
		return nil, err
	}
	limit := silence
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     limit / 2,
		DisableCompression:  true, // an object that was stored compressed is read as it was stored
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: limit / 3}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, limit}, nil
		},
	}, nil
}

// watchedConn fails when nothing has moved, in either direction, for the limit.
type watchedConn struct {
	net.Conn
	limit time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // it fails only on a closed connection, as Read then does
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit))
	return c.Conn.Write(p)
}
