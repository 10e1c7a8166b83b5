package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/internal/credential"
	"tidemark/internal/sink"
)

// requestTimeout is a little over the 100 s that ASA gives an Azure Function.
const requestTimeout = 2 * time.Minute

// Options is the settings of an output that posts rows as JSON arrays.
type Options struct {
	Endpoint *Endpoint
	Batch    int // the most rows in a request
}

// Endpoint says where the rows go. All of the URL but its host is secret: webhooks keep their keys in the path or query.
type Endpoint struct {
	URL     credential.Secret            `json:",omitempty"`
	Headers map[string]credential.Secret `json:",omitempty"`
	TLS     *credential.TLS              `json:",omitempty"`
}

var _ sink.OwnServer = (*Options)(nil)

// Traits implements sink.Options.
func (*Options) Traits() sink.Traits { return sink.Traits{Appends: true} }

// Destination implements sink.Options. It leaves out the query, so that a key can be changed in a rolling deploy.
func (o *Options) Destination() string {
	address, err := url.Parse(string(o.Endpoint.URL))
	if err != nil {
		return "an HTTP endpoint"
	}
	return fmt.Sprintf("HTTP endpoint %04x at %s", uint16(xxh3.HashString(address.Path)), address.Host)
}

// Check implements sink.Options. It sends nothing, since any request might be taken for rows.
func (*Options) Check(context.Context, sink.Servers, sink.Output) error { return nil }

// Open implements sink.Options.
func (o *Options) Open(servers sink.Servers, output sink.Output, writer sink.Writer) (sink.Sink, error) {
	return &poster{
		client: servers.Own[o.Endpoint].(client), options: o,
		idPrefix: fmt.Sprintf("%s/%s/%s/%d/", writer.Run, writer.Task, output.Name, writer.Generation),
	}, nil
}

type client struct{ *http.Client }

func (c client) Close() { c.CloseIdleConnections() }

// Connect implements sink.OwnServer.
func (o *Options) Connect(_ context.Context, servers sink.Servers) (err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // each task has a request of its own under way
	if o.Endpoint.TLS != nil {
		if transport.TLSClientConfig, err = o.Endpoint.TLS.Config(); err != nil {
			return err
		}
	}
	servers.Own[o.Endpoint] = client{&http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect}}
	return nil
}

// checkRedirect follows only a redirect that keeps both the host, which gets the secret headers, and the rows.
// After 301, 302 or 303 the request would be a GET, whose success would pass for delivery.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || next.Method != http.MethodPost || len(earlier) > 10 {
		return http.ErrUseLastResponse
	}
	return nil
}

// HideServer implements sink.OwnServer.
func (o *Options) HideServer() { o.Endpoint = new(Endpoint) }

// RestoreServer implements sink.OwnServer.
func (o *Options) RestoreServer(now sink.Options) error {
	present, ok := now.(*Options)
	if !ok {
		return errors.New("had an HTTP endpoint, which the job file no longer names")
	}
	o.Endpoint = present.Endpoint
	return nil
}
