package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// Process is a running program whose output is kept. Its embedded [os.Process] gives Pid and Signal.
type Process struct {
	*os.Process

	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// StartProcess starts the command and reaps it when it ends. On Linux it cannot outlive the caller.
func StartProcess(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &p.stdout, &p.stderr
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.Process = command.Process
	go func() {
		_ = command.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	return p, nil
}

// Stdout returns what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log returns what the process has written to standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end. The state gives its exit code and the resources that it used.
func (p *Process) Wait(ctx context.Context) (*os.ProcessState, error) {
	select {
	case <-p.exited:
		return p.command.ProcessState, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("process %d is still running: %w", p.Pid, ctx.Err())
	}
}

// WaitForLog waits until the log holds the text. It fails at once if the process ends without writing it.
func (p *Process) WaitForLog(ctx context.Context, text string) error {
	err := await(ctx, func() error {
		if p.Exited() || strings.Contains(p.Log(), text) {
			return nil
		}
		return errors.New("still running")
	})
	if !strings.Contains(p.Log(), text) {
		return errors.Join(fmt.Errorf("no %q in the log:\n%s", text, lastLines(p.Log())), err)
	}
	return nil
}

// Close is kill -9, and returns once the process is gone.
func (p *Process) Close() error {
	if err := p.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}

// output is a buffer that can be read while the process writes.
type output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}
