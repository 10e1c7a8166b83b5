package testbed

import (
	"os/exec"
	"syscall"
	"testing"
)

func startScript(t *testing.T, script string) *Process {
	t.Helper()
	process, err := StartProcess(exec.Command("sh", "-c", script))
	Check(t, err)
	t.Cleanup(func() { Check(t, process.Close()) })
	return process
}

func TestProcessReportsOutputAndExitCode(t *testing.T) {
	process := startScript(t, `trap 'echo bye; exit 3' TERM; echo ready >&2; while :; do sleep 0.05; done`)
	Check(t, process.WaitForLog(t.Context(), "ready"))
	Check(t, process.Signal(syscall.SIGTERM))
	if process.WaitForLog(t.Context(), "never written") == nil {
		t.Error("found a line that was never written")
	}
	state, err := process.Wait(t.Context())
	Check(t, err)
	if state.ExitCode() != 3 || process.Stdout() != "bye\n" {
		t.Errorf("%v, output %q", state, process.Stdout())
	}
}

func TestCloseReapsAFrozenProcess(t *testing.T) {
	process := startScript(t, "exec sleep 600")
	Check(t, process.Signal(syscall.SIGSTOP))
	Check(t, process.Close())
	if !process.Exited() {
		t.Error("the process is still there")
	}
}
