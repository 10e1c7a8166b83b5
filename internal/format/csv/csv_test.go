package csv_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/format"
	csvformat "tidemark/internal/format/csv"
	"tidemark/internal/format/formattest"
	"tidemark/internal/value"
)

func TestCSV(t *testing.T) {
	for _, c := range formattest.CsvCases {
		formattest.NewDecoder(t, format.Options{Name: "csv"}, c.Paths).Check(c.Payload, c.Want, c.Err)
	}
	formattest.NewDecoder(t, format.Options{Name: "csv"}, "a").Check("a,b\n1,2\n"+strings.Repeat(",", csvformat.MaxCells), `["1"]`, "limit of 65536 cells")
	d := formattest.NewDecoder(t, format.Options{Name: "csv", Delimiter: " "}, "a b")
	d.Check("a b\n1,2 3", `["1,2","3"]`, "")
	d.Check("a bb\n4 5", `["4",null]`, "")
}

// FuzzCSV reads back what the standard library writes.
func FuzzCSV(f *testing.F) {
	f.Add("x\"y", "1,\n2")
	d := formattest.NewDecoder(f, format.Options{Name: "csv"}, "a b")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = "x"+strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "")
		var file strings.Builder
		if err := csv.NewWriter(&file).WriteAll([][]string{{"a", "b"}, {a, b}}); err != nil {
			t.Fatal(err)
		}
		want := value.Array([]value.Value{value.Text(a), value.Text(b)}).String()
		if got, err := d.Rows(t, file.String()); err != nil || got != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestCSVWithNoHeader(t *testing.T) {
	d := formattest.NewDecoder(t, format.Options{Name: "csv", Columns: []string{"k", "v"}}, "v k")
	d.Check("fan,1.5", `["1.5","fan"]`, "")
	d.Check("\uFEFFfan;1\r\npump;2\r\n", `["1","fan"]["2","pump"]`, "")
	d.Check("fan,on; off", `["on; off","fan"]`, "")
	d.Check("K,V\nfan, 1", `[" 1","fan"]`, "")
	d.Check("fan;1,5", ``, "set `delimiter`")
	d.Check("fan,1,2", ``, "3 cells but there are 2 columns")
	formattest.NewDecoder(t, format.Options{Name: "csv", Columns: []string{"k", "v"}, Delimiter: ";"}, "v").Check("fan;1,5", `["1,5"]`, "")
}

func TestHeaderRowSettlesADoubt(t *testing.T) {
	const file = "tags\r\nred;blue\r\nbig;small"
	formattest.NewDecoder(t, format.Options{Name: "csv", HeaderRow: 1}, "*").Check(file, `[{"tags":"red;blue"}][{"tags":"big;small"}]`, "")
	formattest.NewDecoder(t, format.Options{Name: "csv", HeaderRow: 2}, "*").Check(file, `[{"red":"big","blue":"small"}]`, "")
	formattest.NewDecoder(t, format.Options{Name: "csv", HeaderRow: 4}, "*").Check(file, ``, "no row on or after that line")
}

// TestCSVDependsOnTheDataAlone compares a reader that has met other messages with a new one that reads no column.
func TestCSVDependsOnTheDataAlone(t *testing.T) {
	lines := []string{"a", "a,b", "a,b", "a, b", "a;b", "x y", "x,1", "x;1", "x, 1", "x;1,2", "a,,", ",", "", "b,a,c", "sep=;", `"x,1",2`}
	r := rand.New(rand.NewPCG(1, 2))
	for _, options := range []format.Options{{Name: "csv"}, {Name: "csv", Columns: []string{"a", "b"}}, {Name: "csv", HeaderRow: 2}} {
		used := formattest.NewDecoder(t, options, "a b")
		for range 5000 {
			var text strings.Builder
			for range 1 + r.IntN(4) {
				text.WriteString(lines[r.IntN(len(lines))] + "\n")
			}
			message := text.String()
			got, err := used.Rows(t, message)
			want, wantErr := formattest.NewDecoder(t, options, "a b").Rows(t, message)
			counted, countedErr := formattest.NewDecoder(t, options, "").Rows(t, message)
			if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) || fmt.Sprint(err) != fmt.Sprint(countedErr) ||
				strings.Count(got, "[") != strings.Count(counted, "[") {
				t.Fatalf("%q gave %s, %v; to a new reader %s, %v; and with no column read %s, %v", message, got, err, want, wantErr, counted, countedErr)
			}
		}
	}
}
