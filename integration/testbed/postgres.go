package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Postgres is a PostgreSQL server on loopback.
type Postgres struct {
	// URL holds [Password].
	URL  string
	Pool *pgxpool.Pool

	t         testing.TB
	dir, addr string
	process   *Process
}

// StartPostgres starts a server until the test ends. It skips the test if PostgreSQL is not installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	// Not t.TempDir, which the server's own user could not enter.
	dir, err := os.MkdirTemp("", "testbed-postgres-")
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	Check(t, os.Chmod(dir, 0o777))
	Check(t, os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644))
	p := &Postgres{t: t, dir: dir, addr: FreeAddr()}
	p.URL = "postgres://" + User + ":" + Password + "@" + p.addr + "/postgres?sslmode=disable"
	initdb := p.start("initdb", "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", "--username="+User, "--pwfile=password")
	if state, err := initdb.Wait(t.Context()); err != nil || !state.Success() {
		t.Fatalf("initdb: %v\n%s", err, initdb.Log())
	}
	p.Pool, err = pgxpool.New(t.Context(), p.URL)
	Check(t, err)
	p.Revive()
	t.Cleanup(p.Pool.Close)
	return p
}

// start drops root's rights, under which PostgreSQL does not run.
func (p *Postgres) start(program string, args ...string) *Process {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); len(debian) > 0 {
		program = debian[len(debian)-1]
	}
	if _, err := exec.LookPath(program); err == nil && os.Geteuid() == 0 {
		program, args = "setpriv", append([]string{"--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=QUIT", program}, args...)
	}
	return startInstalled(p.t, p.dir, nil, program, args...)
}

// Revive starts the server on its data, and waits until it answers.
func (p *Postgres) Revive() {
	p.process = p.start("postgres", "-D", "data", "-h", loopback, "-p", portOf(p.addr), "-k", "", "-F")
	p.t.Cleanup(p.Crash)
	Eventually(p.t, func() error { return p.Pool.Ping(p.t.Context()) })
}

// Crash ends the server and its connections at once, with no checkpoint.
func (p *Postgres) Crash() {
	if !p.process.Exited() {
		Check(p.t, p.process.Signal(syscall.SIGQUIT))
		<-p.process.exited
	}
}

// Exec runs a statement, or fails the test.
func (p *Postgres) Exec(t testing.TB, statement string) {
	t.Helper()
	_, err := p.Pool.Exec(t.Context(), statement)
	Check(t, err)
}
