package kafkaconn

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// probeGrace is how long a new connection waits to hear that its broker answers.
	probeGrace = 2 * time.Second
	// probePatience is how long one probe lasts: as long as franz-go waits for a reply.
	probePatience = 10 * time.Second
)

// prober keeps all of a cluster's clients away from a broker that accepts connections and does not answer.
//
// Left alone, franz-go sends every third or fourth request that any broker could answer to the frozen one, and waits
// ten seconds each time. It also stays with a frozen coordinator after the cluster has chosen another. A failed dial is
// what makes it move on, so we probe a broker when we first meet it and whenever a request has hung, and fail
// the dials to it until the probe ends. A broker that was merely slow is back in use as soon as it answers.
type prober struct {
	ctx  context.Context // ends when the cluster is closed
	dial dialFunc

	mu     sync.Mutex
	latest map[string]*probe // by address
}

type probe struct {
	graceEnds time.Time
	done      chan struct{}
	outcome   probeOutcome // guarded by prober.mu
}

type probeOutcome int

const (
	pending probeOutcome = iota
	answered
	refused // a real connection will fail as quickly, and can say why
	timedOut
)

// silentError is a reason for franz-go to try again, elsewhere if it can.
type silentError struct{ address string }

func (e silentError) Error() string { return "the broker at " + e.address + " does not answer" }

// Temporary is how franz-go asks whether to try again.
func (silentError) Temporary() bool { return true }

// admit fails if the broker is silent while another one answers.
func (p *prober) admit(ctx context.Context, address string) error {
	p.mu.Lock()
	current := p.latest[address]
	if current == nil {
		current = p.start(address, probeGrace)
	} else if current.outcome == timedOut {
		current = p.start(address, 0)
	}
	p.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-current.done:
	case <-time.After(time.Until(current.graceEnds)):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// This comes after the wait, since at the start the other brokers' probes may still be on their way.
	anyAnswers := false
	for _, other := range p.latest {
		anyAnswers = anyAnswers || other.outcome == answered
	}
	if anyAnswers && (current.outcome == pending || current.outcome == timedOut) {
		return &net.OpError{Op: "dial", Net: "tcp", Err: silentError{address}}
	}
	return nil
}

// start is called with p.mu held.
func (p *prober) start(address string, grace time.Duration) *probe {
	started := &probe{graceEnds: time.Now().Add(grace), done: make(chan struct{})}
	p.latest[address] = started
	go func() {
		outcome := p.ask(address)
		p.mu.Lock()
		defer p.mu.Unlock()
		started.outcome = outcome
		close(started.done)
	}()
	return started
}

// ask sends the one request that every broker answers without a login, and waits for the reply to begin.
func (p *prober) ask(address string) probeOutcome {
	ctx, cancel := context.WithTimeout(p.ctx, probePatience)
	defer cancel()
	conn, err := p.dial(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
		formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(ClientID()))
		if _, err = conn.Write(formatter.AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 0)); err == nil {
			_, err = conn.Read(make([]byte, 4096)) // all of it, as a rule, so that closing is no reset
		}
	}
	if err == nil {
		return answered
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return timedOut
	}
	return refused
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (p *prober) OnBrokerConnect(broker kgo.BrokerMetadata, waited time.Duration, _ net.Conn, err error) {
	p.probeIfHung(broker, waited, err)
}

// OnBrokerRead implements kgo.HookBrokerRead.
func (p *prober) OnBrokerRead(broker kgo.BrokerMetadata, _ int16, _ int, _, waited time.Duration, err error) {
	p.probeIfHung(broker, waited, err)
}

func (p *prober) probeIfHung(broker kgo.BrokerMetadata, waited time.Duration, err error) {
	if err == nil || waited < probeGrace {
		return
	}
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.latest[address]; last != nil && (last.outcome == answered || last.outcome == refused) {
		p.start(address, probeGrace)
	}
}
