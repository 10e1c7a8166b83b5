package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	dockernet "github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/twmb/franz-go/pkg/kgo"
)

// BrokerSession is how long the controller of a [KafkaCluster] takes to give up on a silent broker.
const BrokerSession = 6 * time.Second

// KafkaCluster is three brokers and a controller. Topics have three replicas, of which two must acknowledge.
//
// The four talk on a private network, and clients reach the brokers by published ports, so a broker can lose one
// side and keep the other. The embedded Client and Admin keep away from a broker while it has a fault.
type KafkaCluster struct {
	Kafka
	// Brokers has the ids 0, 1 and 2.
	Brokers [3]*Broker

	network *testcontainers.DockerNetwork
	engine  *testcontainers.DockerClient
}

// Broker is one member of a [KafkaCluster]. It has one fault at a time, until Heal.
type Broker struct {
	ID   int32
	Addr string

	server  server
	cluster *KafkaCluster

	mutex sync.Mutex
	undo  func(context.Context) error // nil while it has no fault
	conns []net.Conn                  // of the cluster's own client
}

// StartKafkaCluster needs Docker.
func StartKafkaCluster(ctx context.Context) (*KafkaCluster, error) {
	c := &KafkaCluster{}
	return started(c, c.start(ctx))
}

func (c *KafkaCluster) start(ctx context.Context) (err error) {
	if err := CheckDocker(); err != nil {
		return err
	}
	if c.engine, err = testcontainers.NewDockerClientWithOpts(ctx); err != nil {
		return err
	}
	c.own(c.engine.Close)
	if c.network, err = network.New(ctx, network.WithInternal()); err != nil {
		return err
	}
	c.own(func() error { return c.network.Remove(context.Background()) })

	settings := clusterMember("9", "controller")
	settings["listeners"] = "CONTROLLER://controller:9093"
	delete(settings, "inter.broker.listener.name")
	if err := c.runMember(ctx, &server{}, "controller", settings); err != nil {
		return err
	}
	for id := range c.Brokers {
		b := &Broker{ID: int32(id), cluster: c}
		c.Brokers[id], b.Addr, b.server.ready = b, b.server.publish(), b.ping
		settings := clusterMember(fmt.Sprint(id), "broker")
		settings.listen("PLAINTEXT", "PLAINTEXT", loopback+":19092", b.host()+":19092")
		settings.listen("CLIENTS", "PLAINTEXT", b.Addr, b.Addr)
		if err := c.runMember(ctx, &b.server, b.host(), settings, network.WithBridgeNetwork()); err != nil {
			return err
		}
	}
	for _, b := range c.Brokers {
		if err := b.server.awaitReady(ctx); err != nil {
			return err
		}
	}
	c.Addr = c.Brokers[0].Addr
	return c.connect(c.clientOptions()...)
}

func (c *KafkaCluster) clientOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.dial), kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }),
	}
}

// NewClient makes another client that keeps away from faults. The caller closes it.
func (c *KafkaCluster) NewClient(extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(c.clientOptions(), extra...)...)
}

func clusterMember(id, role string) brokerSettings {
	settings := singleBroker()
	maps.Copy(settings, brokerSettings{
		"node.id":                  id,
		"process.roles":            role,
		"controller.quorum.voters": "9@controller:9093",
		"listeners":                "",

		"default.replication.factor":               "3",
		"min.insync.replicas":                      "2",
		"offsets.topic.replication.factor":         "3",
		"transaction.state.log.replication.factor": "3",
		"transaction.state.log.min.isr":            "2",

		"broker.session.timeout.ms":    fmt.Sprint(BrokerSession.Milliseconds()),
		"broker.heartbeat.interval.ms": "500",
		"auto.leader.rebalance.enable": "false",
		// Followers soon drop a connection that has gone silent.
		"replica.socket.timeout.ms": "5000",
		"replica.fetch.backoff.ms":  "200",
		"num.network.threads":       "1",
		"num.io.threads":            "2",
	})
	return settings
}

func (c *KafkaCluster) runMember(ctx context.Context, s *server, host string, settings brokerSettings, first ...testcontainers.ContainerCustomizer) error {
	env := jvmOptions(0)
	env["KAFKA_OPTS"] = "-Dsun.net.inetaddr.ttl=0 -Dsun.net.inetaddr.negative.ttl=0" // names come and go with their containers
	c.own(s.Close)
	// With no resolver behind Docker's own, the name of a member that is away fails at once.
	s.adjust = func(config *container.HostConfig) { config.DNS = []netip.Addr{netip.MustParseAddr(loopback)} }
	return s.run(ctx, KafkaImage(), append(first, network.WithNetwork([]string{host}, c.network),
		testcontainers.WithEnv(env), testcontainers.WithEnv(settings.environment()))...)
}

// Addrs lists the addresses at which clients reach the brokers.
func (c *KafkaCluster) Addrs() (addrs []string) {
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

func (c *KafkaCluster) dial(ctx context.Context, protocol, addr string) (net.Conn, error) {
	for _, b := range c.Brokers {
		if b.Addr != addr {
			continue
		}
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.undo != nil {
			break
		}
		conn, err := new(net.Dialer).DialContext(ctx, protocol, addr)
		if err == nil {
			b.conns = append(b.conns, conn)
		}
		return conn, err
	}
	return nil, &net.OpError{Op: "dial", Net: protocol, Err: errors.New(addr + " has a fault")}
}

func (b *Broker) host() string { return fmt.Sprint("broker-", b.ID) }

func (b *Broker) ping(ctx context.Context) error {
	direct, err := kgo.NewClient(kgo.SeedBrokers(b.Addr))
	if err != nil {
		return err
	}
	defer direct.Close()
	return direct.Ping(ctx)
}

// Kill ends the broker as a crash would.
func (b *Broker) Kill(ctx context.Context) error {
	b.avoid(b.server.Revive)
	// Stopping alone would send SIGTERM first, on which a broker hands its partitions over.
	_, err := b.cluster.engine.ContainerKill(ctx, b.server.Container.ID, client.ContainerKillOptions{Signal: "KILL"})
	return errors.Join(err, b.server.Kill(ctx))
}

// Freeze suspends the broker. Connections to it still open, and get no answer.
func (b *Broker) Freeze(ctx context.Context) error {
	engine, id := b.cluster.engine, b.server.Container.ID
	b.avoid(func(ctx context.Context) error {
		_, err := engine.ContainerUnpause(ctx, id, client.ContainerUnpauseOptions{})
		return err
	})
	_, err := engine.ContainerPause(ctx, id, client.ContainerPauseOptions{})
	return err
}

// Isolate cuts the broker off from the controller and the other brokers. Clients still reach it, and it goes on
// telling them that it leads its partitions.
func (b *Broker) Isolate(ctx context.Context) error {
	engine, private, id := b.cluster.engine, b.cluster.network.ID, b.server.Container.ID
	b.avoid(func(ctx context.Context) error {
		_, err := engine.NetworkConnect(ctx, private, client.NetworkConnectOptions{
			Container: id, EndpointConfig: &dockernet.EndpointSettings{Aliases: []string{b.host()}},
		})
		return err
	})
	_, err := engine.NetworkDisconnect(ctx, private, client.NetworkDisconnectOptions{Container: id})
	return err
}

// avoid keeps the cluster's own client away until Heal has called undo.
func (b *Broker) avoid(undo func(context.Context) error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, conn := range b.conns {
		conn.Close()
	}
	b.undo, b.conns = undo, nil
}

// Heal ends the broker's fault, if it has one. Its replicas may still be catching up.
func (b *Broker) Heal(ctx context.Context) error {
	b.mutex.Lock()
	undo := b.undo
	b.mutex.Unlock()
	if undo == nil {
		return nil
	}
	err := undo(ctx)
	b.avoid(nil)
	return err
}
