package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaOptions describes a broker. The zero value is a small one that starts quickly.
type KafkaOptions struct {
	// Settings adds or replaces broker properties, such as "log.retention.ms". kfake ignores them.
	Settings map[string]string
	// HeapMB replaces the heap of 384 MB and the JVM options that favour a quick start, for benchmarks.
	HeapMB int
	// Secured adds the listeners of [SecureListeners].
	Secured bool
}

// Kafka is one broker. Its data survives Restart.
type Kafka struct {
	server
	// Addr is the plaintext listener.
	Addr string
	// Proxy fronts a listener that advertises the proxy, so a client that starts there stays there.
	// It is nil for kfake.
	Proxy *Proxy
	// Secure is set by [KafkaOptions.Secured].
	Secure SecureListeners
	// Client sends each record to the partition that the record names.
	Client *kgo.Client
	Admin  *kadm.Client
}

const minSessionTimeout = time.Second

// StartKafka starts a broker in KRaft mode, or kfake if there is no engine.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	k := &Kafka{}
	err := CheckDocker()
	switch {
	case err == nil:
		err = k.startContainer(ctx, options)
	case errors.Is(err, ErrNoDocker) && !options.Secured:
		err = k.startEmbedded()
	}
	return started(k, err)
}

func (k *Kafka) startEmbedded() error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(minSessionTimeout))
	if err != nil {
		return err
	}
	k.own(func() error { cluster.Close(); return nil })
	k.Addr = cluster.ListenAddrs()[0]
	return k.connect()
}

func (k *Kafka) startContainer(ctx context.Context, options KafkaOptions) (err error) {
	settings := singleBroker()
	k.Addr = k.publish()
	settings.listen("PLAINTEXT", "PLAINTEXT", k.Addr, k.Addr)
	behindProxy := k.publish()
	if k.Proxy, err = k.startProxy(behindProxy); err != nil {
		return err
	}
	settings.listen("PROXIED", "PLAINTEXT", behindProxy, k.Proxy.Addr)

	customizers := []testcontainers.ContainerCustomizer{testcontainers.WithEnv(jvmOptions(options.HeapMB))}
	if options.Secured {
		certificates, err := k.secure(settings)
		if err != nil {
			return err
		}
		customizers = append(customizers, certificates)
	}
	maps.Copy(settings, options.Settings)
	if err := k.run(ctx, KafkaImage(), append(customizers, testcontainers.WithEnv(settings.environment()))...); err != nil {
		return err
	}
	if err := k.connect(); err != nil {
		return err
	}
	if err := k.awaitReady(ctx); err != nil || !options.Secured {
		return err
	}
	return k.addSCRAMUser(ctx)
}

func (k *Kafka) connect(extra ...kgo.Opt) (err error) {
	k.Client, err = kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100 * time.Millisecond),
	}, extra...)...)
	if err != nil {
		return err
	}
	k.own(func() error { k.Client.Close(); return nil })
	k.Admin = kadm.NewClient(k.Client)
	k.ready = k.Client.Ping
	return nil
}

func jvmOptions(heapMB int) map[string]string {
	env := map[string]string{"KAFKA_HEAP_OPTS": fmt.Sprintf("-Xmx%dm", cmp.Or(heapMB, 384))}
	if heapMB == 0 {
		env["KAFKA_JVM_PERFORMANCE_OPTS"] = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"
	}
	return env
}

// brokerSettings holds server.properties.
type brokerSettings map[string]string

func singleBroker() brokerSettings {
	return brokerSettings{
		"node.id":                        "1",
		"process.roles":                  "broker,controller",
		"controller.quorum.voters":       "1@localhost:9093",
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     "PLAINTEXT",
		"listeners":                      "CONTROLLER://localhost:9093",
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT",
		"log.dirs":                       "/var/lib/kafka/data",
		"auto.create.topics.enable":      "false",

		"offsets.topic.replication.factor":         "1",
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "1",

		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     fmt.Sprint(minSessionTimeout.Milliseconds()),
		"log.cleaner.dedupe.buffer.size":   "4194304",
		"log.cleaner.backoff.ms":           "500",
		// Tests stamp records with fixed dates, which retention by age would delete.
		"log.retention.ms": "-1",
	}
}

// listen adds a listener. Its name must not end in SSL or contain SASL_, or else the official image
// demands Java keystores and a JAAS file.
func (s brokerSettings) listen(name, protocol, addr, advertised string) {
	s.add("listeners", name+"://:"+portOf(addr))
	s.add("advertised.listeners", name+"://"+advertised)
	s.add("listener.security.protocol.map", name+":"+protocol)
}

func (s brokerSettings) add(list, item string) {
	s[list] = strings.TrimPrefix(s[list]+","+item, ",")
}

// environment spells the settings as the image's variables.
func (s brokerSettings) environment() map[string]string {
	spelling := strings.NewReplacer(".", "_", "_", "__", "-", "___")
	env := map[string]string{}
	for name, value := range s {
		env["KAFKA_"+strings.ToUpper(spelling.Replace(name))] = value
	}
	return env
}
