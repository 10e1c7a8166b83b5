package kafka

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

const (
	oldestFetch   = 4  // the first version that reads committed records
	fetchByName   = 12 // the last version that names topics
	flexibleFetch = 12 // the first version with compact lengths and tags
	fetchByID     = 13 // later versions add nothing for a consumer
	fetchPatience = 30 * time.Second
)

// wire is one connection to one broker, for one fetch at a time.
//
// franz-go logs in, agrees on versions, sends requests and obeys throttling. But it would read each response into
// fresh memory: a byte of garbage for every byte fetched, all of it pinned by the slowest partition in it. So a tap
// under the client reads each partition's records from the socket into a pooled buffer of their own.
type wire struct {
	client *kgo.Client
	taken  atomic.Pointer[reply]
}

func newWire(cluster *kafkaconn.Cluster, address string) (*wire, error) {
	w := new(wire)
	opts := []kgo.Opt{kgo.SeedBrokers(address), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := cluster.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &tap{Conn: conn, in: bufio.NewReader(conn), wire: w}, nil
	})}
	if !cluster.EventHubs() {
		opts = append(opts, kgo.RequestTimeoutOverhead(fetchPatience))
	}
	var err error
	w.client, err = cluster.NewClient(opts...)
	return w, err
}

// fetch gives a reply whose buffers the caller releases.
func (w *wire) fetch(ctx context.Context, request kmsg.Request) (*reply, error) {
	_, err := w.client.SeedBrokers()[0].Request(ctx, request)
	got := w.taken.Swap(nil)
	if err != nil {
		got.release()
		return nil, err
	}
	if got == nil {
		return nil, net.ErrClosed // close came between the answer and here, and released it
	}
	return got, nil
}

func (w *wire) close() {
	w.client.Close()
	w.taken.Swap(nil).release()
}

// tap passes everything through except fetch responses, for which the client gets a stand-in with no topics.
type tap struct {
	net.Conn
	in      *bufio.Reader
	wire    *wire
	due     atomic.Int32 // the version of the fetch response that comes next, or 0
	standIn []byte
}

// Write relies on franz-go writing each request whole: size, key, version and the rest.
func (t *tap) Write(request []byte) (int, error) {
	if len(request) >= 8 && binary.BigEndian.Uint16(request[4:]) == uint16(kmsg.Fetch) {
		version := binary.BigEndian.Uint16(request[6:])
		if version < oldestFetch {
			return 0, errors.New("the broker is older than Kafka 0.11, and cannot give committed records only")
		}
		t.due.Store(int32(version))
	}
	return t.Conn.Write(request)
}

func (t *tap) Read(into []byte) (int, error) {
	if version := int16(t.due.Swap(0)); version != 0 {
		got, err := readReply(t.in, version)
		if err != nil {
			return 0, err
		}
		t.wire.taken.Swap(got).release()
		t.standIn = standIn(got, version)
	}
	if len(t.standIn) == 0 {
		return t.in.Read(into)
	}
	n := copy(into, t.standIn)
	t.standIn = t.standIn[n:]
	return n, nil
}

func standIn(got *reply, version int16) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, 4, 32), uint32(got.correlation))
	if version >= flexibleFetch {
		frame = append(frame, 0) // no tags in the header
	}
	frame = (&kmsg.FetchResponse{Version: version, ThrottleMillis: got.throttle}).AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}
