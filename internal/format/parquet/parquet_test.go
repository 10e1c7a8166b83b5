package parquet

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// read gives each row as JSON, or what is wrong with it.
func read(t testing.TB, file io.ReaderAt, size int, paths [][]string) (rows []string, err error) {
	newReader, _ := CompileFile(format.Options{File: io.NewSectionReader(file, 0, int64(size))}, paths)
	block := format.Block{Memory: new(format.Memory), Emit: func(_ int64, _ []byte, row []value.Value, err error) {
		if err != nil {
			rows = append(rows, err.Error())
		} else {
			rows = append(rows, value.Array(row).String())
		}
	}}
	for reader := newReader(); err == nil && !block.Last && len(rows) < 100_000; block.Memory.Reset() {
		_, err = reader.Read(t.Context(), &block)
	}
	return rows, err
}

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + ".parquet")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestFilesThatArrowWrote(t *testing.T) {
	const at = `"2027-01-04T10:30:00.1230000Z"`
	for _, c := range []struct {
		file  string
		paths [][]string
		want  []string
	}{
		{"types", format.WholeEvent, []string{
			`[{"flag":true,"small":-8,"u32":4294967295,"u64":"18446744073709551615","half":-1.5,"single":20.49,"nan":null,"price":-12.5,` +
				`"huge":"123456789012345678901234.5","text":"é","raw":"AP8=","uuid":"00000000-0000-0000-0000-000000000001","doc":{"a":[1]},` +
				`"day":"2027-01-04T00:00:00.0000000Z","clock":1000,"ms":` + at + `,"us":` + at + `,"ns":` + at + `,"nothing":null}]`,
			`[{"flag":null,"small":null,"u32":null,"u64":null,"half":null,"single":null,"nan":null,"price":null,"huge":null,"text":null,` +
				`"raw":null,"uuid":null,"doc":null,"day":null,"clock":null,"ms":null,"us":null,"ns":null,"nothing":null}]`,
		}},
		{"types", [][]string{{"DOC", "a"}, {"absent"}}, []string{`[[1],null]`, `[null,null]`}},
		{"types", nil, []string{`[]`, `[]`}},
		{"spark", [][]string{{"at"}}, []string{"[" + at + "]", "[null]"}},
		{"far", [][]string{{"at"}}, []string{`the column "at" holds a datetime outside the years 1 to 9999`, `["1970-01-01T00:00:00.0000000Z"]`}},
		{"nested", format.WholeEvent, []string{
			`[{"place":{"city":"Oslo","geo":{"lat":59.9,"lon":10.7}},"grid":[[1,null],[],null,[2]],"items":[{"sku":"a"},null,{"sku":null}],` +
				`"tags":{"k":[1],"e":null},"codes":{"7":"x"}}]`,
			`[{"place":{"city":null,"geo":null},"grid":[],"items":null,"tags":{},"codes":null}]`,
			`[{"place":null,"grid":null,"items":[{"sku":"b"}],"tags":null,"codes":null}]`,
		}},
		{"nested", [][]string{{"Place", "geo", "LON"}, {"tags", "k"}, {"place", "absent"}}, []string{`[10.7,[1],null]`, `[null,null,null]`, `[null,null,null]`}},
	} {
		data := fixture(t, c.file)
		if got, err := read(t, bytes.NewReader(data), len(data), c.paths); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s %v: got %v and\n%s", c.file, c.paths, err, strings.Join(got, "\n"))
		}
	}
}

type counted struct {
	io.ReaderAt
	bytes int
}

func (c *counted) ReadAt(p []byte, offset int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestManyPagesAndOnlyTheColumnsThatAreRead(t *testing.T) {
	type row struct {
		Names []string // a bare repeated field, as older writers make lists
		Wide  string
	}
	var rows []row
	var want []string
	for n := range 5000 {
		names := slices.Repeat([]string{fmt.Sprint(n)}, n%4)
		rows, want = append(rows, row{names, strings.Repeat("x", 500)}), append(want, strings.ReplaceAll(fmt.Sprintf("[%q]", names), " ", ","))
	}
	var data bytes.Buffer
	if err := parquet.Write(&data, rows, parquet.PageBufferSize(4096), parquet.MaxRowsPerRowGroup(3000)); err != nil {
		t.Fatal(err)
	}
	file := &counted{ReaderAt: bytes.NewReader(data.Bytes())}
	if got, err := read(t, file, data.Len(), [][]string{{"names"}}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d rows and %v", len(got), err)
	}
	if file.bytes > data.Len()/10 {
		t.Errorf("read %d bytes of %d", file.bytes, data.Len())
	}
}

func TestAFileThatIsCutShortOrDamaged(t *testing.T) {
	data := fixture(t, "nested")
	for want, bad := range map[string][]byte{
		"not a whole Parquet file": data[:len(data)-20],
		"damaged":                  slices.Concat(data[:4], make([]byte, 200), data[204:]),
	} {
		if _, err := read(t, bytes.NewReader(bad), len(bad), format.WholeEvent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func FuzzParquet(f *testing.F) {
	f.Add(fixture(f, "types"))
	f.Add(fixture(f, "nested"))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, _ := read(t, bytes.NewReader(data), len(data), format.WholeEvent)
		if again, _ := read(t, bytes.NewReader(data), len(data), format.WholeEvent); !slices.Equal(first, again) {
			t.Errorf("got %v, and then %v", first, again)
		}
	})
}
