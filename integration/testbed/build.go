package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ModuleRoot returns the folder of the go.mod above the working directory.
func ModuleRoot() (string, error) {
	path, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(path))), err
}

// BuildProcessor builds cmd/processor into the folder, with any further flags of `go build`, and returns the binary's path.
func BuildProcessor(ctx context.Context, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "processor")
	args := slices.Concat([]string{"build", "-ldflags=-s -w", "-o", binary}, flags, []string{"tidemark/cmd/processor"})
	_, err := runToEnd(exec.CommandContext(ctx, "go", args...))
	return binary, err
}

// Docker runs the docker command with further environment variables, and returns its output.
func Docker(ctx context.Context, env []string, args ...string) (string, error) {
	if err := CheckDocker(); err != nil {
		return "", err
	}
	docker := exec.CommandContext(ctx, "docker", args...)
	docker.Env = append(os.Environ(), env...)
	return runToEnd(docker)
}

// runToEnd returns the command's output, and quotes its end in any error.
func runToEnd(command *exec.Cmd) (string, error) {
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, lastLines(string(output)))
	}
	return string(output), nil
}
