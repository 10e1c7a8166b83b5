package disk

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/stream/state"
)

// open does without NewPool's check, since a test's own directory may be in memory.
func open(t *testing.T, maxDisk int64) *Disk {
	d := (&Pool{options: Options{Directory: filepath.Join(t.TempDir(), "spill"), MaxDisk: maxDisk}, memory: 1000}).Open()
	t.Cleanup(d.Close)
	return d
}

func write(t *testing.T, d *Disk, data []byte) state.File {
	t.Helper()
	f, err := d.Write(data)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFilesKeepTheirBytesAsPagesAreReused(t *testing.T) {
	d, bytesOf, source := open(t, 200*pageBytes), map[state.File][]byte{}, rand.NewChaCha8([32]byte{})
	rng := rand.New(source)
	var files []state.File
	for range 1000 {
		data := make([]byte, 1+rng.IntN(5*pageBytes))
		_, _ = source.Read(data)
		files = append(files, write(t, d, data))
		bytesOf[files[len(files)-1]] = data
		i := rng.IntN(len(files))
		want, from := bytesOf[files[i]], rng.IntN(files[i].Size())
		part := make([]byte, rng.IntN(len(want)-from+1))
		got, err := files[i].Read()
		if err = errors.Join(err, files[i].ReadAt(part, from)); err != nil || !bytes.Equal(got, want) || !bytes.HasPrefix(want[from:], part) {
			t.Fatalf("a file changed: %v", err)
		}
		if len(files) > 30 {
			files[i].Free()
			files = append(files[:i], files[i+1:]...)
		}
	}
	for _, f := range files {
		f.Free()
	}
	if info, err := d.file.Stat(); err != nil || info.Size() != 0 || d.pool.Used() != 0 {
		t.Errorf("%d bytes are still in use: %v", d.pool.Used(), err)
	}
}

func TestPinnedFileOutlivesItsFreeing(t *testing.T) {
	d := open(t, 0)
	f, release := write(t, d, []byte("old")), d.Pin()
	f.Free()
	write(t, d, []byte("new"))
	if got, err := f.Read(); string(got) != "old" {
		t.Errorf("read %q, %v", got, err)
	}
	release()
	if write(t, d, []byte("newer")); d.pool.Used() != 2*pageBytes {
		t.Errorf("the page was not used again: %d bytes", d.pool.Used())
	}
}

func TestFileIsPrivateHasNoNameAndOutlivesItsDirectory(t *testing.T) {
	d := open(t, 0)
	f := write(t, d, []byte("secret"))
	if info, err := d.file.Stat(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	if err := os.Remove(d.pool.options.Directory); err != nil { // which must be empty
		t.Fatal(err)
	}
	write(t, d, []byte("more"))
	if got, err := f.Read(); string(got) != "secret" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	d := open(t, 0)
	f := write(t, d, []byte("state"))
	for _, damage := range []func() error{
		func() error { _, err := d.file.WriteAt([]byte("x"), 2); return err },
		func() error { return d.file.Truncate(1) },
	} {
		if err := damage(); err != nil {
			t.Fatal(err)
		}
		if _, err := f.Read(); !errors.Is(err, state.ErrUnreadable) {
			t.Errorf("read gave %v", err)
		}
	}
}

func TestNoRoomNamesTheSetting(t *testing.T) {
	d := open(t, 1<<20)
	write(t, d, make([]byte, 1<<19))
	other := d.pool.Open()
	defer other.Close()
	if _, err := other.Write(make([]byte, 1<<19+1)); err == nil || !strings.Contains(err.Error(), "state.max_disk, 1 MB") {
		t.Errorf("past max_disk: %v", err)
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer func(own *os.File) { d.file, _ = own, full.Close() }(d.file)
	d.file = full
	if _, err := d.Write([]byte("x")); err == nil || !strings.Contains(err.Error(), "is full") || !strings.Contains(err.Error(), "state: {directory: PATH}") {
		t.Errorf("on a full disk: %v", err)
	}
}

func TestNothingSpillsToMemory(t *testing.T) {
	const memory = "/dev/shm"
	if _, err := os.Stat(memory); err != nil {
		t.Skip(err)
	}
	if _, err := NewPool(Options{Directory: memory}, 1); err == nil || !strings.Contains(err.Error(), "memory file system") {
		t.Errorf("as state.directory: %v", err)
	}
	t.Setenv("TMPDIR", memory)
	p, err := NewPool(Options{}, 1)
	if err != nil || p.Open().Unusable() == nil || p.Open().Limit(5) != math.MaxInt {
		t.Errorf("as the temporary directory: %v", err)
	}
}

func TestTasksShareTheMemory(t *testing.T) {
	a := open(t, 0)
	b := a.pool.Open()
	if got := [...]int{a.Limit(900), b.Limit(0), b.Limit(300), a.Limit(900), b.Limit(600), a.Limit(900)}; got != [...]int{1000, 500, 500, 700, 500, 500} {
		t.Errorf("limits %v", got)
	}
	if b.Close(); a.Limit(900) != 1000 {
		t.Error("a task that has left still holds memory")
	}
}
