package json_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func TestJSON(t *testing.T) {
	for _, c := range formattest.JsonCases {
		formattest.NewDecoder(t, format.Options{}, c.Paths).Check(c.Payload, c.Want, c.Err)
	}
	formattest.NewDecoder(t, format.Options{}, "a").Check(strings.Repeat(" ", format.MaxMessageBytes+1), "", "larger than the limit")
}

func TestJSONWithMoreKeysThanAreRemembered(t *testing.T) {
	var keys strings.Builder
	for i := range 2 * jsonformat.MaxKeysInObject {
		fmt.Fprintf(&keys, `"k%d":%d,`, i, i)
	}
	d := formattest.NewDecoder(t, format.Options{}, "k2000 last.x")
	d.Check(`{`+keys.String()+`"last":{"x":1}}`, `[2000,1]`, "")
	d.Check(`{`+keys.String()+`"K2000":0}`, `[2000,null]`, "")
}

func TestKeysThatAreNotRememberedDoNotConfuseLevels(t *testing.T) {
	long := `"` + strings.Repeat("x", jsonformat.MaxKeyBytes) + `":0`
	d := formattest.NewDecoder(t, format.Options{}, "a b")
	d.Check(`{"inner":{`+long+`,"a":1}}`, `[null,null]`, "")
	d.Check(`{`+long+`,"a":2}`, `[2,null]`, "")
	d.Check(`{"inner":{`+long+`,"a":3},"c":0}`, `[null,null]`, "")
	d.Check(`{"b":{`+long+`,"a":4}}`, `[null,{`+long+`,"a":4}]`, "")
	d.Check(`{`+long+`,"a":5,"d":0}`, `[5,null]`, "")
}

// TestNumbersMatchStrconv reads numbers of every short form with one decoder, so that most take its quickest path.
func TestNumbersMatchStrconv(t *testing.T) {
	d, r := formattest.NewDecoder(t, format.Options{}, "a"), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		number := make([]byte, 1+r.IntN(1+r.IntN(22)))
		for i := range number {
			number[i] = "-.e00123456789123456789"[r.IntN(23)]
		}
		want, wantErr := reference(number)
		got, err := d.Rows(t, `{"a":`+string(number)+`}`)
		_, unreadErr := d.Rows(t, `{"b":`+string(number)+`}`)
		if (err == nil) != (wantErr == nil) || (unreadErr == nil) != json.Valid(number) || err == nil && got != "["+want.String()+"]" {
			t.Fatalf("%s gave %s, %v, and unread %v; want %v, %v", number, got, err, unreadErr, want, wantErr)
		}
	}
}

// TestLearnedTemplatesCombine gives a decoder events made of parts that it has seen in other events.
func TestLearnedTemplatesCombine(t *testing.T) {
	const paths = "a.b a.c d"
	members := []string{
		`"a":{"b":1}`, `"a":{"c":"x","b":[2]}`, `"a":{}`, `"a":null`, `"a":[{"b":3}]`, `"d":-1.5`, `"d":"é\n"`, `"d":{"b":true}`,
		`"` + strings.Repeat("x", jsonformat.MaxKeyBytes) + `":0`, `"e":{"` + strings.Repeat("y", jsonformat.MaxKeyBytes) + `":0,"d":5}`,
		`"d":false`, `"D":1`, `"a rather long name": [ 1, "x" ]`, `"e":1e2`, `"e":{"a":{"b":4}}`,
	}
	d, r := formattest.NewDecoder(t, format.Options{}, paths), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var chosen []string
		for range r.IntN(5) {
			chosen = append(chosen, members[r.IntN(len(members))])
		}
		event := "{" + strings.Join(chosen, ",") + "}"
		whole, wantErr := reference([]byte(event))
		want := value.Array([]value.Value{whole.At("a", "b"), whole.At("a", "c"), whole.At("d")}).String()
		if got, err := d.Rows(t, event); (err == nil) != (wantErr == nil) || err == nil && got != want {
			t.Fatalf("%s gave %s, %v; want %s, %v", event, got, err, want, wantErr)
		}
	}
}

func TestPortableTemplates(t *testing.T) {
	jsonformat.Portably(func() {
		TestNumbersMatchStrconv(t)
		TestLearnedTemplatesCombine(t)
		TestTemplatesCheckEveryByte(t)
	})
}

// TestTemplatesCheckEveryByte damages and cuts an event whose template is known.
func TestTemplatesCheckEveryByte(t *testing.T) {
	const paths, event = "a d", `{"a":"more than sixteen bytes","b":[-10.25,"x"],"c":12345678901.234,"d":7.5}`
	d := formattest.NewDecoder(t, format.Options{}, paths)
	d.Check(event, `["more than sixteen bytes",7.5]`, "")
	for i := 1; i < len(event); i++ {
		for _, c := range []byte("\x00\x1f !\"#,-./09:E\\e}\x7f") {
			for _, changed := range []string{event[:i] + string(c) + event[i+1:], event[:i] + string(c)} {
				whole, wantErr := reference([]byte(changed))
				want := value.Array([]value.Value{whole.At("a"), whole.At("d")}).String()
				if got, err := d.Rows(t, changed); (err == nil) != (wantErr == nil) || err == nil && got != want {
					t.Fatalf("%q gave %s, %v; want %s, %v", changed, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestValuesOutliveOtherBatches(t *testing.T) {
	d := formattest.NewDecoder(t, format.Options{}, "a")
	d.Check(`{"a":["x\n",{"b":1}]}`, `[["x\n",{"b":1}]]`, "")
	kept := d.Events.Values[0]
	d.Events = record.Events{Width: 1}
	d.Check(`{"a":["y\t",{"c":2}]}`, `[["y\u0009",{"c":2}]]`, "")
	if got := kept.String(); got != `["x\n",{"b":1}]` {
		t.Fatal(got)
	}
}

var errRefused = errors.New("valid JSON that we refuse")

// referenceValue is the oracle of the scanner, on the standard library's tokens.
func referenceValue(d *json.Decoder, depth int) (value.Value, error) {
	token, err := d.Token()
	switch token := token.(type) {
	case string:
		return value.Text(token), nil
	case bool:
		return value.Bit(token), nil
	case json.Number:
		if strings.ContainsAny(string(token), ".eE") {
			f, err := strconv.ParseFloat(string(token), 64)
			digits, fraction, _ := strings.Cut(string(token), ".")
			if err == nil && fraction != "" && strings.Trim(fraction, "0") == "" && fmt.Sprintf("%.0f", f) != digits {
				return jsonformat.BigintOrDigits(digits), nil
			}
			return value.Float(f), err
		}
		return jsonformat.BigintOrDigits(string(token)), nil
	case json.Delim:
		return referenceContainer(d, token == '{', depth+1)
	}
	return value.Null, err
}

func referenceContainer(d *json.Decoder, object bool, depth int) (value.Value, error) {
	var items []value.Value
	for d.More() {
		item, err := referenceValue(d, depth)
		if err != nil {
			return value.Null, err
		}
		items = append(items, item)
	}
	if _, err := d.Token(); err != nil || depth > format.MaxDepth {
		return value.Null, errRefused
	}
	if !object {
		return value.Array(items), nil
	}
	var fields []value.Field
members:
	for ; len(items) > 0; items = items[2:] {
		for i, field := range fields {
			if field.Name == items[0].Text() {
				fields[i].Value = items[1]
				continue members
			}
		}
		fields = append(fields, value.Field{Name: items[0].Text(), Value: items[1]})
	}
	return value.Record(fields), nil
}

func reference(data []byte) (value.Value, error) {
	data = bytes.TrimPrefix(data, []byte(format.ByteOrderMark))
	if !json.Valid(data) || !utf8.Valid(data) {
		return value.Null, errRefused
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return referenceValue(d, 0)
}

var (
	surrogateHalf = regexp.MustCompile(`(?i)\\ud[89a-f]`)
	surrogatePair = regexp.MustCompile(`(?i)[^\\]\\ud[89ab]..\\ud[c-f]..`)
)

func FuzzJSON(f *testing.F) {
	for _, c := range formattest.JsonCases {
		f.Add([]byte(c.Payload))
	}
	f.Add([]byte(`{"a":-12.5,"a rather long name":12345678.12345678,"b":{"c":"d","e":[1,{"c":2}]},"x":123456789012345678}`))
	const paths = "a b.c b.e.c é"
	d := formattest.NewDecoder(f, format.Options{}, paths)
	runs := 0
	f.Fuzz(func(t *testing.T, data []byte) {
		if runs++; runs%(jsonformat.MaxLearned/16) == 0 {
			d = formattest.NewDecoder(t, format.Options{}, paths) // so that the template cache never stops learning
		}
		got, err := jsonformat.Parse(data)
		if surrogateHalf.Match(surrogatePair.ReplaceAll(data, []byte(" "))) {
			return // the reference makes U+FFFD of it
		}
		want, wantErr := reference(data)
		if (err == nil) != (wantErr == nil) || err == nil && got.String() != want.String() {
			t.Fatalf("ParseJSON gave %v, %v; want %v, %v", got, err, want, wantErr)
		}
		// As a member, anything is read by the skipping code, and no framing applies.
		for _, event := range []string{string(data), `{"unread":` + string(data) + `,"a":1}`} {
			want, wantErr := reference([]byte(event))
			rows, err := d.Rows(t, event)
			fresh := formattest.NewDecoder(t, format.Options{}, paths)
			if first, firstErr := fresh.Rows(t, event); first != rows || fmt.Sprint(firstErr) != fmt.Sprint(err) {
				t.Fatalf("%q gave %s, %v, but on a new decoder %s, %v", event, rows, err, first, firstErr)
			}
			// The second reading follows the template that the first left.
			again := func() {
				if second, secondErr := fresh.Rows(t, event); second != rows || fmt.Sprint(secondErr) != fmt.Sprint(err) {
					t.Fatalf("%q gave %s, %v, but by its template %s, %v", event, rows, err, second, secondErr)
				}
			}
			again()
			jsonformat.Portably(func() {
				again()
				if twin, twinErr := d.Rows(t, event); twin != rows || fmt.Sprint(twinErr) != fmt.Sprint(err) {
					t.Fatalf("%q gave %s, %v, but portably %s, %v", event, rows, err, twin, twinErr)
				}
			})
			var row []value.Value
			for _, path := range formattest.PathsOf(paths) {
				row = append(row, want.At(path...))
			}
			if wantErr == nil && want.Kind() == value.KindRecord && (err != nil || rows != value.Array(row).String()) {
				t.Fatalf("%q gave %s, %v; want %v", event, rows, err, row)
			}
			single := d.Events.Messages[0].Events == 1 && strings.HasPrefix(event, "{") && strings.HasSuffix(event, "}")
			spellsNotFinite := slices.ContainsFunc(jsonformat.NotFinite[:], func(word string) bool { return strings.Contains(event, word) })
			if err == nil && single && !json.Valid([]byte(event)) && !spellsNotFinite {
				t.Fatalf("%q was accepted", event)
			}
		}
	})
}
