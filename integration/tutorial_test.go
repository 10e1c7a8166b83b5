package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tidemark/integration/testbed"
)

// tutorial follows docs/tutorial.md from top to bottom, with the test's own servers and topic in place of the reader's.
type tutorial struct {
	t      *testing.T
	dir    string
	env    []string
	blocks []string // those that are left
}

var tutorialBlock = regexp.MustCompile("(?s)```(?:sh|diff)\n(.*?)```")

// next gives the lines of the next block.
func (u *tutorial) next() []string {
	block := u.blocks[0]
	u.blocks = u.blocks[1:]
	return strings.Split(strings.TrimSpace(block), "\n")
}

func (u *tutorial) shell(lines ...string) *exec.Cmd {
	command := exec.Command("bash", "-ec", strings.Join(lines, "\n"))
	command.Dir, command.Env = u.dir, u.env
	return command
}

func (u *tutorial) start(line string) *testbed.Process {
	process, err := testbed.StartProcess(u.shell("exec " + line))
	testbed.Check(u.t, err)
	u.t.Cleanup(func() { testbed.Check(u.t, process.Close()) })
	return process
}

// await repeats some lines until what they print matches, and gives the pattern's groups.
func (u *tutorial) await(pattern string, lines ...string) (found []string) {
	u.t.Helper()
	testbed.Eventually(u.t, func() error {
		printed, err := u.shell(lines...).CombinedOutput()
		if found = regexp.MustCompile(pattern).FindStringSubmatch(string(printed)); found == nil {
			return fmt.Errorf("%q does not give %s (%v):\n%s", lines, pattern, err, printed) //nolint:errorlint // it may be nil
		}
		return nil
	})
	return found
}

// edit applies the next block, which replaces some text or adds a line.
func (u *tutorial) edit() {
	j, lines := &watchedJob{t: u.t, path: filepath.Join(u.dir, "tutorial.yaml")}, u.next()
	before := j.text()
	if len(lines) == 1 {
		j.edit(before, before+lines[0][1:]+"\n")
	} else if j.edit(lines[0][1:], lines[1][1:]); j.text() == before {
		u.t.Fatalf("%s is not in:\n%s", lines[0], before)
	}
}

func TestTutorial(t *testing.T) {
	for _, program := range []string{"bash", "kcat", "redis-cli"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
			t.Skip("needs " + program)
		}
	}
	redis := "redis://" + testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{}).Proxy.Addr
	page, err := os.ReadFile("../docs/tutorial.md")
	testbed.Check(t, err)
	own := strings.NewReplacer(
		"localhost:9092", testbed.SharedKafka(t).Addr, "redis-cli", "redis-cli -u "+redis, "telemetry", "tutorial",
		"processor run", testbed.Binary(t)+" run --listen 127.0.0.1:0", "processor ", testbed.Binary(t)+" ",
	)
	u := &tutorial{t: t, dir: t.TempDir(), env: append(os.Environ(), "REDIS_URL="+redis)}
	for _, block := range tutorialBlock.FindAllStringSubmatch(own.Replace(string(page)), -1)[1:] { // the first starts the servers
		u.blocks = append(u.blocks, block[1])
	}

	lines := u.next()
	u.start(lines[0])
	u.await(`(?s)An event's time is \[ts\].*action: revise.*Wrote tutorial.yaml`, lines[1])
	lines = u.next()
	u.await(`truck-1 +\S+Z +\d+`, lines[0])
	awaitDev(t, u.start(lines[1]))
	u.edit()

	old := u.start(u.next()[0])
	first := u.next()
	// The first truck's readings lie around 60, so their sum shows whether the one of 9000 is among them.
	excess := func() float64 {
		var n, mean float64
		_, err := fmt.Sscan(u.await(`Z\n(\d+\n[\d.]+)\n`, first...)[1], &n, &mean)
		testbed.Check(t, err)
		return n * (mean - 60)
	}
	if before := excess(); before > 4000 {
		t.Fatalf("the readings exceed 60 by %v before the late one", before)
	}
	u.await(`Z\n`, append(first[:1:1], u.next()...)...)
	testbed.Eventually(t, func() error {
		if after := excess(); after < 4000 {
			return fmt.Errorf("the readings exceed 60 by only %v", after)
		}
		return nil
	})

	u.edit()
	u.await(`(?s)rebuilt.*revision: 2`, u.next()...)
	u.edit()
	u.start(u.next()[0])
	u.await(`Z\n\d+\n[\d.]+\n`, u.next()...)
	testbed.Check(t, old.WaitForLog(t.Context(), "revision 2 has taken over"))
	if len(u.blocks) > 0 {
		t.Errorf("these steps were not followed: %q", u.blocks)
	}
}
