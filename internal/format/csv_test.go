package format

import (
	"encoding/csv"
	"strings"
	"testing"

	"tidemark/internal/value"
)

var csvCases = []struct{ paths, payload, want, err string }{
	{"B a c", "a,b\n1,\"x,\"\"y\"\"\n\"\n,5\" pipe", `["x,\"y\"\n","1",null]["5\" pipe","",null]`, ""},
	{"*", "\uFEFF\r\n a ;b;\r\n;;\r\n1,5;2;\r\n\r\n", `[{"a":"1,5","b":"2"}]`, ""},
	{"*", "a, \"b\"\n1, \"x, y\"\n2,  z", `[{"a":"1","b":"x, y"}][{"a":"2","b":"z"}]`, ""},
	{"b", "a,b\n1, x", `[" x"]`, ""},
	{"a", "a\tb\r1\t2\r3\t4", `["1"]["3"]`, ""},
	{"*", "sep=|\na,b|c\n1|2", `[{"a,b":"1","c":"2"}]`, ""},
	{"*", "Devices\n\na,b\n1,2", `[{"a":"1","b":"2"}]`, ""},
	{"*", "Devices;;\nExported today;;\na;b;c\n1;2;3", `[{"a":"1","b":"2","c":"3"}]`, ""},
	{"a", "Devices, north\na,b\nx,y", `["x"]`, ""},
	{"*", "name\nx\ny", `[{"name":"x"}][{"name":"y"}]`, ""},
	{"*", "a,b\nx,y,z", ``, "3 cells but the header has 2"},
	{"a", "a,b\n1\n2,3", `["2"]`, "1 cells but the header has 2"},
	{"a", "a,b\n\"1,2\n3,4", `["3"]`, "no closing quote, in the event at byte 5"},
	{"a", "a,b\n\"1\"x,2", ``, "follows a closing quote"},
	{"a", "a,A\n1,2", ``, "twice"},
	{"a", "a,b\n\xe9,2\n1,\xe9", `["1"]`, "UTF-8"},
	{"a", "a,b", ``, ""},
	{"a", "", ``, ""},
}

func TestCSV(t *testing.T) {
	for _, c := range csvCases {
		newTestDecoder(t, Options{Name: "csv"}, c.paths).check(c.payload, c.want, c.err)
	}
	d := newTestDecoder(t, Options{Name: "csv", Delimiter: " "}, "a b")
	d.check("a b\n1,2 3", `["1,2","3"]`, "")
	d.check("a bb\n4 5", `["4",null]`, "")
}

// FuzzCSV reads back what the standard library writes.
func FuzzCSV(f *testing.F) {
	f.Add("x\"y", "1,\n2")
	d := newTestDecoder(f, Options{Name: "csv"}, "a b")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = "x"+strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "")
		var file strings.Builder
		if err := csv.NewWriter(&file).WriteAll([][]string{{"a", "b"}, {a, b}}); err != nil {
			t.Fatal(err)
		}
		want := value.Array([]value.Value{value.Text(a), value.Text(b)}).String()
		if got, err := d.rows(t, file.String()); err != nil || got != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}
