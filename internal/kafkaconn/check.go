package kafkaconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/retry"
)

const (
	checkTimeout = 5 * time.Second
	probeTimeout = 2 * time.Second // beyond that, to find out what is wrong
)

// check asks all seed brokers at once, so that a dead one costs no time. One good answer is enough.
func (c *Cluster) check(ctx context.Context) error {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	seeds := c.client.SeedBrokers()
	answers := make(chan error, len(seeds))
	for i, seed := range seeds {
		go func() { answers <- c.checkSeed(asking, seed, c.cfg.Brokers[i]) }()
	}
	var worst error
	for range seeds {
		err := <-answers
		if err == nil {
			return nil
		}
		if !retry.IsPermanent(worst) {
			worst = err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return worst
}

func (c *Cluster) checkSeed(ctx context.Context, seed *kgo.Broker, address string) error {
	probing, cancel := context.WithTimeout(ctx, checkTimeout+probeTimeout)
	defer cancel()
	err := c.Classify(askMetadata(ctx, seed))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoToken), errors.Is(err, errNoSignature):
		return fmt.Errorf("cannot log in to %s: %w", c, err)
	case retry.IsPermanent(err):
		return err
	case !errors.Is(err, syscall.ECONNREFUSED):
		if mismatch := c.findMismatch(probing, seed, address); mismatch != nil {
			return mismatch
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %s", checkTimeout)
	}
	return fmt.Errorf("cannot reach %s: %w; check that it runs and that the address is right", c, err)
}

func askMetadata(ctx context.Context, seed *kgo.Broker) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := metadataRequest(nil).RequestWith(ctx, seed)
	return err
}

// findMismatch finds out why a broker hung up. It does so alike when it is starting and when the two sides
// disagree about TLS or SASL, so we try the other ways of talking to it, never with credentials.
func (c *Cluster) findMismatch(ctx context.Context, seed *kgo.Broker, address string) error {
	switch {
	case c.greets(ctx, address, c.tls):
		if !hungUp(askMetadata(ctx, seed)) {
			return nil
		}
		if c.login != nil {
			return c.loginRefused()
		}
		return c.refuse("hangs up on clients that do not log in; add sasl to the job's kafka settings")
	case c.tls == nil && speaksTLS(ctx, address):
		return c.refuse("speaks TLS; add tls to the job's kafka settings")
	case c.tls != nil && c.wantsCertificate(ctx, address):
		return c.certificateRefused()
	case c.tls != nil && c.greets(ctx, address, nil):
		return c.refuse("does not speak TLS; remove tls from the job's kafka settings, or use the port that does")
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// greets reports whether the broker answers the exchange of versions with which a client opens a connection.
// It is all that a broker answers without a login, and it answers only once.
func (c *Cluster) greets(ctx context.Context, address string, config *tls.Config) bool {
	var answered greeting
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.Dialer(dialer(config)), kgo.MaxVersions(c.versions),
		kgo.ClientID(ClientID()), kgo.DisableClientMetrics(), kgo.WithContext(ctx), kgo.WithHooks(&answered))
	if err != nil {
		return false
	}
	defer client.Close()
	return askMetadata(ctx, client.SeedBrokers()[0]) == nil || answered.Load()
}

type greeting struct{ atomic.Bool }

// OnBrokerRead implements kgo.HookBrokerRead.
func (g *greeting) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		g.Store(true)
	}
}

func speaksTLS(ctx context.Context, address string) bool {
	conn, err := dialer(new(tls.Config))(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.As(err, new(*tls.CertificateVerificationError))
}

// wantsCertificate reports whether the broker asks for a client certificate and then hangs up.
// Under TLS 1.3 its alert comes after our handshake has ended, and a reset often overtakes it.
func (c *Cluster) wantsCertificate(ctx context.Context, address string) bool {
	var asked atomic.Bool
	config := c.tls.Clone()
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Store(true)
		switch {
		case c.tls.GetClientCertificate != nil:
			return c.tls.GetClientCertificate(request)
		case len(c.tls.Certificates) > 0:
			return &c.tls.Certificates[0], nil
		}
		return new(tls.Certificate), nil
	}
	return !c.greets(ctx, address, config) && asked.Load() && ctx.Err() == nil
}
