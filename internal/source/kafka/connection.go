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
	fetchTimeout  = 30 * time.Second
)

// connection reaches one broker, for one fetch at a time.
//
// An interceptor between the franz-go client and the socket reads each fetch response into pooled buffers, and leaves
// it in taken. The package comment says why.
type connection struct {
	client *kgo.Client
	taken  atomic.Pointer[fetchResponse]
}

func newConnection(cluster *kafkaconn.Cluster, address string) (*connection, error) {
	w := new(connection)
	opts := []kgo.Opt{kgo.SeedBrokers(address), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := cluster.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &interceptor{Conn: conn, in: bufio.NewReader(conn), owner: w}, nil
	})}
	if !cluster.EventHubs() {
		opts = append(opts, kgo.RequestTimeoutOverhead(fetchTimeout))
	}
	var err error
	w.client, err = cluster.NewClient(opts...)
	return w, err
}

// fetch gives a response whose buffers the caller releases.
func (w *connection) fetch(ctx context.Context, request kmsg.Request) (*fetchResponse, error) {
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

func (w *connection) close() {
	w.client.Close()
	w.taken.Swap(nil).release()
}

// interceptor passes everything through except fetch responses, for which the client gets a placeholder with no topics.
type interceptor struct {
	net.Conn
	in          *bufio.Reader
	owner       *connection
	due         atomic.Int32 // the version of the fetch response that comes next, or 0
	placeholder []byte
}

// Write relies on franz-go writing each request whole: size, key, version and the rest.
func (t *interceptor) Write(request []byte) (int, error) {
	if len(request) >= 8 && binary.BigEndian.Uint16(request[4:]) == uint16(kmsg.Fetch) {
		version := binary.BigEndian.Uint16(request[6:])
		if version < oldestFetch {
			return 0, errors.New("the broker is older than Kafka 0.11, and cannot give committed records only")
		}
		t.due.Store(int32(version))
	}
	return t.Conn.Write(request)
}

func (t *interceptor) Read(into []byte) (int, error) {
	if version := int16(t.due.Swap(0)); version != 0 {
		got, err := readResponse(t.in, version)
		if err != nil {
			return 0, err
		}
		t.owner.taken.Swap(got).release()
		t.placeholder = placeholder(got, version)
	}
	if len(t.placeholder) == 0 {
		return t.in.Read(into)
	}
	n := copy(into, t.placeholder)
	t.placeholder = t.placeholder[n:]
	return n, nil
}

func placeholder(got *fetchResponse, version int16) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, 4, 32), uint32(got.correlation))
	if version >= flexibleFetch {
		frame = append(frame, 0) // no tags in the header
	}
	frame = (&kmsg.FetchResponse{Version: version, ThrottleMillis: got.throttle}).AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}
