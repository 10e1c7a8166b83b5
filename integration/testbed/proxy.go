package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy is an in-process toxiproxy in front of a server. Only clients that use its address suffer its faults.
type Proxy struct {
	Addr string

	proxy *toxiproxy.Proxy
}

func (r *resources) startProxy(upstream string) (*Proxy, error) {
	addr := FreeAddr()
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &Proxy{Addr: addr, proxy: toxiproxy.NewProxy(api, upstream, addr, upstream)}
	r.own(func() error { p.Cut(); return nil })
	return p, p.proxy.Start()
}

// Cut closes every connection, and refuses new ones until Heal.
func (p *Proxy) Cut() { p.proxy.Stop() }

// LoseReplies lets requests through and discards their replies. Heal then closes the affected connections.
func (p *Proxy) LoseReplies() error { return p.addToxic("timeout", `{"timeout": 0}`) }

// DelayReplies holds every reply back until the delay has passed.
func (p *Proxy) DelayReplies(delay time.Duration) error {
	return p.addToxic("latency", fmt.Sprintf(`{"latency": %d}`, delay.Milliseconds()))
}

// Heal ends all faults.
func (p *Proxy) Heal() error {
	p.proxy.Toxics.ResetToxics(context.Background())
	if p.proxy.Enabled {
		return nil
	}
	return p.proxy.Start()
}

func (p *Proxy) addToxic(kind, attributes string) error {
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "attributes": %s}`, kind, attributes)))
	return err
}
