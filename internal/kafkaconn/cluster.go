// Package kafkaconn connects to a Kafka cluster: security, protocol limits, and the questions about topics
// and groups that sources, sinks and commands share.
package kafkaconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"tidemark/internal/retry"
)

const (
	dialTimeout = 5 * time.Second

	// Event Hubs refuses larger requests, closes connections idle for 240 s, and asks for patient clients.
	eventHubsMaxRequest     = 1_046_528
	eventHubsMetadataAge    = 180 * time.Second
	eventHubsRequestTimeout = 60 * time.Second
)

// Cluster is a Kafka cluster that has accepted our credentials. It is safe for concurrent use.
type Cluster struct {
	cfg      Options
	log      *slog.Logger
	tls      *tls.Config    // nil for plain text
	login    sasl.Mechanism // nil for none
	versions *kversion.Versions
	client   *kgo.Client
	prober   *prober
	stop     context.CancelFunc // ends the probes
}

// Connect checks within a few seconds that the cluster answers and accepts us.
// An error that is not permanent means that it could not be reached.
func Connect(ctx context.Context, cfg Options, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{cfg: cfg, log: log, versions: kversion.Stable()}
	if err := c.configure(); err != nil {
		return nil, retry.Permanent(fmt.Errorf("%s: %w", c, err))
	}
	if err := c.check(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) configure() (err error) {
	if c.cfg.TLS != nil {
		if c.tls, err = c.cfg.TLS.Config(); err != nil {
			return err
		}
	}
	if c.cfg.SASL != nil {
		if c.login, err = mechanism(c.cfg); err != nil {
			return err
		}
	}
	if c.cfg.MaxVersion != "" {
		c.versions = kversion.FromString(c.cfg.MaxVersion)
		// Read-committed fetches came with transactions, in 0.11.
		if c.versions == nil || !c.versions.HasKey(kmsg.InitProducerID.Int16()) {
			return fmt.Errorf("max_version %q is not a Kafka release from 0.11 on; write it as in \"2.1\"", c.cfg.MaxVersion)
		}
	}
	c.prober = &prober{dial: dialer(c.tls), latest: map[string]*probe{}}
	c.prober.ctx, c.stop = context.WithCancel(context.Background())
	c.client, err = c.NewClient()
	return err
}

// String names the cluster in messages.
func (c *Cluster) String() string { return "Kafka at " + strings.Join(c.cfg.Brokers, ", ") }

// EventHubs reports whether the cluster is Azure Event Hubs, whose limits then apply.
func (c *Cluster) EventHubs() bool { return c.cfg.EventHubs }

// Log is the logger that Connect was given.
func (c *Cluster) Log() *slog.Logger { return c.log }

// ClientID is the name under which brokers list this process.
func ClientID() string {
	host, _ := os.Hostname() // the pid alone still tells instances apart
	return fmt.Sprintf("tidemark-%s-%d", host, os.Getpid())
}

// NewClient makes a client with the cluster's security and limits, which extra may override. The caller closes it.
func (c *Cluster) NewClient(extra ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.cfg.Brokers...),
		kgo.ClientID(ClientID()),
		kgo.Dialer(c.Dial),
		kgo.WithHooks(c.prober),
		kgo.MaxVersions(c.versions),
		kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(retry.Backoff),
		kgo.MetadataMinAge(250 * time.Millisecond), // the default of 5 s would stall writes after each leader change
	}
	if c.login != nil {
		opts = append(opts, kgo.SASL(c.login))
	}
	if c.cfg.EventHubs {
		opts = append(opts,
			kgo.BrokerMaxWriteBytes(eventHubsMaxRequest),
			kgo.MetadataMaxAge(eventHubsMetadataAge),
			kgo.RequestTimeoutOverhead(eventHubsRequestTimeout),
			kgo.ProducerBatchCompression(kgo.NoCompression()))
	}
	return kgo.NewClient(slices.Concat(opts, extra)...)
}

// Dial opens a connection to a broker, through TLS if the cluster has it. It fails quickly for one that is frozen.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := c.prober.admit(ctx, address); err != nil {
		return nil, err
	}
	return c.prober.dial(ctx, network, address)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func dialer(config *tls.Config) dialFunc {
	plain := &net.Dialer{Timeout: dialTimeout}
	if config == nil {
		return plain.DialContext
	}
	return (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
}

// Client is the shared client, for requests that do not wait on the broker. Only the Cluster closes it.
func (c *Cluster) Client() *kgo.Client { return c.client }

// Admin is the shared client's administrative face. Only the Cluster closes it.
func (c *Cluster) Admin() *kadm.Client { return kadm.NewClient(c.client) }

// Close closes the shared client, but none made by NewClient.
func (c *Cluster) Close() {
	c.stop()
	c.client.Close()
}
