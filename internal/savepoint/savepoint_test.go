package savepoint

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
)

// sample sets every field.
var sample = []Entry{
	{Header: &Header{"fleet", time.Unix(1_700_000_000, 0).UTC(), 2, "SELECT 1", map[string][16]byte{"in": {1}}, []string{"topic out"}}},
	{Trigger: &Trigger{"nightly", "{}", map[string]string{"a.json": "1"}}},
	{Run: &Run{".trigger.nightly.1", []byte("{}"), map[string]map[string]string{"": {"all": "7"}}}},
	{Reference: &Reference{"digest", []byte("rows")}},
	{Segment: &Segment{7, 1, 255, []byte("state")}},
	{Task: &Task{"r1", [][]byte{{1}, {2}}, 9, []Start{{1, 7, 2, 3, "id"}}, 5}},
	{Fragments: &Fragments{2, [][]byte{{3}, {4}}}},
	{KeyKinds: map[string][]byte{"r1": {1}}},
}

func encode(t testing.TB, entries []Entry) []byte {
	t.Helper()
	var file bytes.Buffer
	err := Write(&file, *entries[0].Header, func(add func(Entry) error) (err error) {
		for _, e := range entries[1:] {
			err = errors.Join(err, add(e))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decode(file []byte) (entries []Entry, err error) {
	err = Read(bytes.NewReader(file), func(e Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

func TestSavepointsOpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1.savepoint")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range [][]byte{encode(t, sample), stored} {
		if entries, err := decode(file); err != nil || !reflect.DeepEqual(entries, sample) {
			t.Errorf("got %+v (%v)", entries, err)
		}
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	file := encode(t, sample)
	for i := range file {
		if _, err := decode(file[:i]); err == nil || err.Error() != "it is cut off" {
			t.Errorf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			damaged := bytes.Clone(file)
			damaged[i] ^= 1 << bit
			// A few bits, such as those of the window's size, change nothing.
			if entries, err := decode(damaged); err == nil && !reflect.DeepEqual(entries, sample) {
				t.Errorf("bit %d of byte %d went unnoticed", bit, i)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	file := encode(t, sample)
	for cause, files := range map[string][][]byte{
		"not a savepoint": {[]byte("name: fleet\n"), bytes.Repeat([]byte{0}, 1<<20)},
		"newer format":    {[]byte(signature + "2\n")},
		"damaged":         {append(bytes.Clone(file), "and more"...), append(bytes.Clone(file), file[len(firstLine):]...)},
		"out of order":    {encode(t, []Entry{sample[0], sample[5]}), encode(t, []Entry{sample[0], sample[2], sample[6]})},
	} {
		for _, file := range files {
			if _, err := decode(file); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("want %q, got %v", cause, err)
			}
		}
	}
	failing := io.MultiReader(bytes.NewReader(file[:40]), iotest.ErrReader(os.ErrDeadlineExceeded))
	if err := Read(failing, func(Entry) error { return nil }); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a file that cannot be read: %v", err)
	}
}

// FuzzRead also takes its input as the bytes inside the compression, whose checksum would otherwise stop nearly all.
func FuzzRead(f *testing.F) {
	file := encode(f, sample)
	plain, err := zstd.DecodeTo(nil, file[len(firstLine):])
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, file := range [][]byte{input, zstd.EncodeTo([]byte(firstLine), input)} {
			if entries, err := decode(file); err == nil && (len(entries) == 0 || entries[0].Header == nil) {
				t.Errorf("accepted %+v", entries)
			}
		}
	})
}
