package kafkaconn_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/retry"
)

// freezable is a broker's listener. While it is locked, connections open and get no answer.
type freezable struct {
	net.Listener
	sync.RWMutex
}

func (l *freezable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return freezableConn{conn, l}, err
}

type freezableConn struct {
	net.Conn
	listener *freezable
}

func (c freezableConn) Write(reply []byte) (int, error) {
	c.listener.RLock()
	c.listener.RUnlock() //nolint:staticcheck // it only waits for the thaw
	return c.Conn.Write(reply)
}

// threeBrokers gives their addresses, and a function that freezes broker 0.
func threeBrokers(t *testing.T) (addresses []string, freeze func() (thaw func())) {
	var listeners []*freezable
	fake := kafkatest.Start(t, kfake.NumBrokers(3), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		listeners = append(listeners, &freezable{Listener: listener})
		return listeners[len(listeners)-1], err
	}))
	return fake.ListenAddrs(), func() func() {
		listeners[0].Lock()
		thaw := sync.OnceFunc(listeners[0].Unlock)
		t.Cleanup(thaw)
		return thaw
	}
}

// askAround has a new client ask every broker in its turn. It never gives up on one, so asking a frozen one fails the test.
func askAround(t *testing.T, cluster *kafkaconn.Cluster) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	client := kafkatest.Client(t, cluster, kgo.RequestTimeoutOverhead(10*time.Minute))
	for range 12 {
		_, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
		kafkatest.Check(t, err)
	}
}

func askBrokerZero(ctx context.Context, client *kgo.Client) error {
	_, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.Broker(0))
	return err
}

func awaitBrokerZero(t *testing.T, client *kgo.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	kafkatest.Check(t, retry.Do(ctx, func() error { return askBrokerZero(ctx, client) }, func(error) {}))
}

func TestBrokerFrozenAtStartIsPassedOverUntilItThaws(t *testing.T) {
	t.Parallel()
	for name, firstSeed := range map[string]int{"listed": 0, "discovered": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addresses, freeze := threeBrokers(t)
			thaw := freeze()
			cluster := kafkatest.Connect(t, kafkaconn.Options{Brokers: addresses[firstSeed:]})
			askAround(t, cluster)
			thaw()
			awaitBrokerZero(t, cluster.Client())
		})
	}
}

func TestBrokerThatFreezesLaterIsPassedOverOnceARequestHasHung(t *testing.T) {
	t.Parallel()
	addresses, freeze := threeBrokers(t)
	cluster := kafkatest.Connect(t, kafkaconn.Options{Brokers: addresses})
	client := kafkatest.Client(t, cluster, kgo.RequestTimeoutOverhead(3*time.Second))
	awaitBrokerZero(t, client)
	freeze()
	if askBrokerZero(t.Context(), client) == nil {
		t.Fatal("a frozen broker answered")
	}
	askAround(t, cluster)
}
