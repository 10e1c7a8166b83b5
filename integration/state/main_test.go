// Package state tests the built binary's savepoints, and its checkpoints in object storage.
package state

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// savepoint runs `savepoint save` or `savepoint load`.
func savepoint(t *testing.T, j *fleet.Job, command string, rest ...string) *testbed.Process {
	return testbed.Processor(t, nil, append([]string{"savepoint", command, j.File}, rest...)...)
}

func succeed(t *testing.T, j *fleet.Job, p *testbed.Process) {
	t.Helper()
	if code := j.Exit(p); code != 0 {
		t.Fatalf("exit code %d", code)
	}
}

// work runs the job under load until every task has written results.
func work(j *fleet.Job) *testbed.Process {
	defer j.Load()()
	p := j.Start()
	j.Progress()
	return p
}

// moveRedis points the job at an empty Redis, and copies the results there as its user would.
func moveRedis(t *testing.T, j *fleet.Job) {
	t.Helper()
	ctx, next := t.Context(), testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	for _, key := range j.Redis.Keys(ctx, j.Name+":*").Val() {
		testbed.Check(t, next.Client.HSet(ctx, key, j.Redis.HGetAll(ctx, key).Val()).Err())
	}
	for _, entry := range j.Redis.XRange(ctx, j.Name+"-feed", "-", "+").Val() {
		command := []any{"XADD", j.Name + "-feed", "*"}
		for name, field := range entry.Values {
			command = append(command, name, field)
		}
		testbed.Check(t, next.Client.Do(ctx, command...).Err())
	}
	j.Redis, j.Settings.Redis = next.Client, fmt.Sprintf("{url: %q}", next.URL())
	j.Save()
}

func ownKeys(t *testing.T, j *fleet.Job) []string {
	t.Helper()
	keys, err := j.Redis.Keys(t.Context(), "tidemark:*").Result()
	testbed.Check(t, err)
	return keys
}

func chunksInRedis(t *testing.T, j *fleet.Job) bool {
	return strings.Contains(strings.Join(ownKeys(t, j), " "), ":chunk:")
}
