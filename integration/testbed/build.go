package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ModuleRoot returns the folder of the go.mod above the working directory.
func ModuleRoot() (string, error) {
	path, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(path))), err
}

// BuildProcessor builds cmd/processor into the folder and returns the binary's path.
func BuildProcessor(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "processor")
	return binary, runQuietly(exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, "tidemark/cmd/processor"))
}

// Docker runs the docker command with further environment variables, and reports its output if it fails.
func Docker(ctx context.Context, env []string, args ...string) error {
	if err := CheckDocker(); err != nil {
		return err
	}
	docker := exec.CommandContext(ctx, "docker", args...)
	docker.Env = append(os.Environ(), env...)
	return runQuietly(docker)
}

func runQuietly(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, lastLines(string(output)))
	}
	return nil
}
