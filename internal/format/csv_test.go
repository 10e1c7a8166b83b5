package format

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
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
	{"a", "Devices, north\na,b\nx,1", ``, "could be line 1, \"Devices, north\", or below a title line 2, \"a,b\": set `header_row`"},
	{"a", "Device list\na;b\nx;y", `["x"]`, ""},
	{"a", "Devices\na|b\nx|1\ny|2", `["x"]["y"]`, ""},
	{"a", "Devices\na,b\nx,y", `["x"]`, ""},
	{"a", "Devices\nExported,2026-01-01\na,b,c\nx,y,1\nbad\nz,y,2", `["x"]["z"]`, "1 cells but there are 3"},
	{"*", "tags\nred;blue\nbig;small", ``, "set `header_row`"},
	{"*", "remark\nyes, really\nno, sorry", ``, "set `header_row`"},
	{"*", "Device list\n\nid\nx", ``, "set `header_row`"},
	{"remark", "remark\nyes; really\nno; sorry\nmaybe", `["yes; really"]["no; sorry"]["maybe"]`, ""},
	{"state", "door,kind\nfront,state\nback,ok", `[null][null]`, ""},
	{"*", ",name\nd1,pump\nd2,fan", `[{"name":"pump"}][{"name":"fan"}]`, ""},
	{"*", "site,2025\nx,1", `[{"site":"x","2025":"1"}]`, ""},
	{"a", "fan-1,3.5\nfan-2,4.5", ``, "name the cells with `columns`"},
	{"a", "fan-1,on", ``, "only row was taken for its header"},
	{"a", "a,b,b,\xe9\n1,2,3,4", `["1"]`, ""},
	{"a", "A,a\n1,2", `["2"]`, ""},
	{"*", "name\nx\ny", `[{"name":"x"}][{"name":"y"}]`, ""},
	{"*", "a,b\nx,y,z", ``, "3 cells but there are 2"},
	{"a", "a,b\n1\n2,3", `["2"]`, "1 cells but there are 2"},
	{"a", "a,b\n\"1,2\n3,4", `["3"]`, "no closing quote, in the event at byte 5"},
	{"a", "a,b\n\"1\"x,2", ``, "follows a closing quote"},
	{"a", "a,a\n1,2", ``, "twice"},
	{"a", "a,b\n\xe9,2\n1,\xe9", `["1"]`, "UTF-8"},
	{"a", "a,b", ``, "`columns`"},
	{"a", "", ``, ""},
}

func TestCSV(t *testing.T) {
	for _, c := range csvCases {
		newTestDecoder(t, Options{Name: "csv"}, c.paths).check(c.payload, c.want, c.err)
	}
	newTestDecoder(t, Options{Name: "csv"}, "a").check("a,b\n1,2\n"+strings.Repeat(",", maxCells), `["1"]`, "limit of 65536 cells")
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

func TestCSVWithNoHeader(t *testing.T) {
	d := newTestDecoder(t, Options{Name: "csv", Columns: []string{"k", "v"}}, "v k")
	d.check("fan,1.5", `["1.5","fan"]`, "")
	d.check("\uFEFFfan;1\r\npump;2\r\n", `["1","fan"]["2","pump"]`, "")
	d.check("fan,on; off", `["on; off","fan"]`, "")
	d.check("K,V\nfan, 1", `[" 1","fan"]`, "")
	d.check("fan;1,5", ``, "set `delimiter`")
	d.check("fan,1,2", ``, "3 cells but there are 2 columns")
	newTestDecoder(t, Options{Name: "csv", Columns: []string{"k", "v"}, Delimiter: ";"}, "v").check("fan;1,5", `["1,5"]`, "")
}

func TestHeaderRowSettlesADoubt(t *testing.T) {
	const file = "tags\r\nred;blue\r\nbig;small"
	newTestDecoder(t, Options{Name: "csv", HeaderRow: 1}, "*").check(file, `[{"tags":"red;blue"}][{"tags":"big;small"}]`, "")
	newTestDecoder(t, Options{Name: "csv", HeaderRow: 2}, "*").check(file, `[{"red":"big","blue":"small"}]`, "")
	newTestDecoder(t, Options{Name: "csv", HeaderRow: 4}, "*").check(file, ``, "no row on or after that line")
}

// TestCSVDependsOnTheDataAlone compares a reader that has met other messages with a new one that reads no column.
func TestCSVDependsOnTheDataAlone(t *testing.T) {
	lines := []string{"a", "a,b", "a,b", "a, b", "a;b", "x y", "x,1", "x;1", "x, 1", "x;1,2", "a,,", ",", "", "b,a,c", "sep=;", `"x,1",2`}
	r := rand.New(rand.NewPCG(1, 2))
	for _, options := range []Options{{Name: "csv"}, {Name: "csv", Columns: []string{"a", "b"}}, {Name: "csv", HeaderRow: 2}} {
		used := newTestDecoder(t, options, "a b")
		for range 5000 {
			var text strings.Builder
			for range 1 + r.IntN(4) {
				text.WriteString(lines[r.IntN(len(lines))] + "\n")
			}
			message := text.String()
			got, err := used.rows(t, message)
			want, wantErr := newTestDecoder(t, options, "a b").rows(t, message)
			counted, countedErr := newTestDecoder(t, options, "").rows(t, message)
			if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) || fmt.Sprint(err) != fmt.Sprint(countedErr) ||
				strings.Count(got, "[") != strings.Count(counted, "[") {
				t.Fatalf("%q gave %s, %v; to a new reader %s, %v; and with no column read %s, %v", message, got, err, want, wantErr, counted, countedErr)
			}
		}
	}
}
