package format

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

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// pathsOf splits "a b.c *" into paths, where * is the whole event.
func pathsOf(list string) [][]string {
	var paths [][]string
	for path := range strings.FieldsSeq(list) {
		if path == "*" {
			paths = append(paths, nil)
		} else {
			paths = append(paths, strings.Split(path, "."))
		}
	}
	return paths
}

// testDecoder decodes one message at a time, and prints its rows.
type testDecoder struct {
	t testing.TB
	Decoder
	events record.Events
}

func newTestDecoder(t testing.TB, options Options, paths string) *testDecoder {
	t.Helper()
	newDecoder, err := New(options, pathsOf(paths))
	if err != nil {
		t.Fatal(err)
	}
	return &testDecoder{t, newDecoder(), record.Events{Width: len(pathsOf(paths))}}
}

func (d *testDecoder) rows(t testing.TB, payload string) (string, error) {
	t.Helper()
	d.events.Messages = []record.Message{{Payload: []byte(payload)}}
	if err := d.Decode(t.Context(), &d.events); err != nil {
		t.Fatal(err)
	}
	message := d.events.Messages[0]
	if len(d.events.Values) != int(message.Events)*d.events.Width {
		t.Fatalf("%d values for %d events", len(d.events.Values), message.Events)
	}
	var printed strings.Builder
	for i := range int(message.Events) {
		printed.WriteString(value.Array(d.events.Values[i*d.events.Width:][:d.events.Width]).String())
	}
	return printed.String(), message.Err
}

// check decodes twice, since the second pass takes the paths that the first one taught the decoder.
func (d *testDecoder) check(payload, want, wantError string) {
	d.t.Helper()
	for range 2 {
		got, err := d.rows(d.t, payload)
		if got != want || (err == nil) != (wantError == "") || err != nil && !strings.Contains(err.Error(), wantError) {
			d.t.Fatalf("%.200q\n got %.300s, %v\nwant %.300s, %s", payload, got, err, want, wantError)
		}
	}
}

var jsonCases = []struct{ paths, payload, want, err string }{
	{"a b", `{"A":1,"b":"x"}`, `[1,"x"]`, ""},
	{"a", "\uFEFF [ {\"a\" : 1} ,\r\n{\"a\":2}, ] {\"a\":3}{}\n", `[1][2][3][null]`, ""},
	{"a", " \n", ``, ""},
	{"a.b a a.B.c a *", `{"a":{"b":{"c":[]}}}`, `[{"c":[]},{"b":{"c":[]}},[],{"b":{"c":[]}},{"a":{"b":{"c":[]}}}]`, ""},
	{"a.b", `{"a":[{"b":1}]}{"a":{"b":2}}{"a":3}`, `[null][2][null]`, ""},
	{"a.b c", `{"a":{"b":1},"c":1,"a":{},"c":2}`, `[null,2]`, ""},
	{"*", `{"a":1,"b":2,"\u0061":3}`, `[{"a":3,"b":2}]`, ""},
	{"a", `{"a":[1.0,1e3,-0.25,-9223372036854775808,0.1234567890123456789,true,null]}`,
		`[[1.0,1000.0,-0.25,-9223372036854775808,0.12345678901234568,true,null]]`, ""},
	{"é", `{"É":"\ud83d\ude00\ud83d \"\u00e9\n"}`, "[\"😀\\\\ud83d \\\"é\\n\"]", ""},
	{"a", `{"a":1}{"a":2,}{"a":3}`, `[1]`, `expected a field name in double quotes but found "}", at byte 15`},
	{"a", `[{"a":1},7,{"a":2}]`, `[1][2]`, "must be an object, at byte 10"},
	{"a", `[{"a":1}`, `[1]`, "the text ends"},
	{"a", "// readings\n{}", ``, "JSON has no comments"},
	{"a", "```json\n{}\n```", ``, "Markdown fence"},
	{"a", `{"b":01}`, ``, "leading zero"},
	{"a", `{"b":9223372036854775808,"a":1}{"b":[1e999,NaN,-Infinity,nan,-inf],"a":2}{"b":NaN,"a":3}`, `[1][2][3]`, ""},
	{"a", "{\"\xff\":0,\"a\":1}", `[1]`, ""},
	{"*", "{\"\xff\":0}", ``, "not valid UTF-8"},
	{"a", `{"a":[9223372036854775807,9223372036854775808,-9223372036854775809,9007199254740993.0,9007199254740992.0]}`,
		`[[9223372036854775807,"9223372036854775808","-9223372036854775809",9007199254740993,9007199254740992.0]]`, ""},
	{"a", `{"a":1e999}`, ``, "too large for a float"},
	{"a", `{"a":null}{"a":nan}{"a":-Infinity}{"a":1}`, `[null][1]`, "nan is not a number that JSON or a query can hold: write null, at byte 16"},
	{"a", `{"b":NaNa}`, ``, `expected "," or "}"`},
	{"a", `{"x":{"id":1,"ID":2},"a":1}`, `[1]`, ""},
	{"t", `{"T":1,"t":2}{"t":3,"T":4}{"T":5}`, `[2][3][5]`, ""},
	{"ab", `{"AB":1,"Ab":2}{"Ab":3,"AB":4,"Ab":5}{"AB":NaN,"ab":6}`, `[1][5][6]`, ""},
	{"a.b a.c", `{"A":{"b":1,"c":1},"a":{"B":2,"b":3}}`, `[3,null]`, ""},
	{"* t", `{"T":1,"t":2}`, `[{"T":1,"t":2},2]`, ""},
	{"a", "{\"a\":\"\xff\"}{\"a\":1,\"b\":\"\xff\"}", `[1]`, "not valid UTF-8, at byte 6"},
	{"a", `{"b":"\x"}`, ``, "invalid escape"},
	{"a", "{\"b\":\"\n\"}", ``, "control character"},
	{"a", `{"b":` + strings.Repeat("[", MaxDepth-1) + strings.Repeat("]", MaxDepth-1) + `}`, `[null]`, ""},
	{"a", `{"b":` + strings.Repeat("[", MaxDepth), ``, "deeper than the limit"},
	{"b", strings.Repeat(`{"b":`, MaxDepth+1), ``, "deeper than the limit"},
}

func TestJSON(t *testing.T) {
	for _, c := range jsonCases {
		newTestDecoder(t, Options{}, c.paths).check(c.payload, c.want, c.err)
	}
	newTestDecoder(t, Options{}, "a").check(strings.Repeat(" ", MaxMessageBytes+1), "", "larger than the limit")
}

func TestJSONWithMoreKeysThanAreRemembered(t *testing.T) {
	var keys strings.Builder
	for i := range 2 * maxKeysInObject {
		fmt.Fprintf(&keys, `"k%d":%d,`, i, i)
	}
	d := newTestDecoder(t, Options{}, "k2000 last.x")
	d.check(`{`+keys.String()+`"last":{"x":1}}`, `[2000,1]`, "")
	d.check(`{`+keys.String()+`"K2000":0}`, `[2000,null]`, "")
}

func TestKeysThatAreNotRememberedDoNotConfuseLevels(t *testing.T) {
	long := `"` + strings.Repeat("x", maxKeyBytes) + `":0`
	d := newTestDecoder(t, Options{}, "a b")
	d.check(`{"inner":{`+long+`,"a":1}}`, `[null,null]`, "")
	d.check(`{`+long+`,"a":2}`, `[2,null]`, "")
	d.check(`{"inner":{`+long+`,"a":3},"c":0}`, `[null,null]`, "")
	d.check(`{"b":{`+long+`,"a":4}}`, `[null,{`+long+`,"a":4}]`, "")
	d.check(`{`+long+`,"a":5,"d":0}`, `[5,null]`, "")
}

// TestNumbersMatchStrconv reads numbers of every short form with one decoder, so that most take its quickest path.
func TestNumbersMatchStrconv(t *testing.T) {
	d, r := newTestDecoder(t, Options{}, "a"), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		number := make([]byte, 1+r.IntN(1+r.IntN(22)))
		for i := range number {
			number[i] = "-.e00123456789123456789"[r.IntN(23)]
		}
		want, wantErr := reference(number)
		got, err := d.rows(t, `{"a":`+string(number)+`}`)
		_, unreadErr := d.rows(t, `{"b":`+string(number)+`}`)
		if (err == nil) != (wantErr == nil) || (unreadErr == nil) != json.Valid(number) || err == nil && got != "["+want.String()+"]" {
			t.Fatalf("%s gave %s, %v, and unread %v; want %v, %v", number, got, err, unreadErr, want, wantErr)
		}
	}
}

// TestLearntFormsCombine gives a decoder events made of parts that it has seen in other events.
func TestLearntFormsCombine(t *testing.T) {
	const paths = "a.b a.c d"
	members := []string{
		`"a":{"b":1}`, `"a":{"c":"x","b":[2]}`, `"a":{}`, `"a":null`, `"a":[{"b":3}]`, `"d":-1.5`, `"d":"é\n"`, `"d":{"b":true}`,
		`"` + strings.Repeat("x", maxKeyBytes) + `":0`, `"e":{"` + strings.Repeat("y", maxKeyBytes) + `":0,"d":5}`,
		`"d":false`, `"D":1`, `"a rather long name": [ 1, "x" ]`, `"e":1e2`, `"e":{"a":{"b":4}}`,
	}
	d, r := newTestDecoder(t, Options{}, paths), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var chosen []string
		for range r.IntN(5) {
			chosen = append(chosen, members[r.IntN(len(members))])
		}
		event := "{" + strings.Join(chosen, ",") + "}"
		whole, wantErr := reference([]byte(event))
		want := value.Array([]value.Value{whole.At("a", "b"), whole.At("a", "c"), whole.At("d")}).String()
		if got, err := d.rows(t, event); (err == nil) != (wantErr == nil) || err == nil && got != want {
			t.Fatalf("%s gave %s, %v; want %s, %v", event, got, err, want, wantErr)
		}
	}
}

func TestValuesOutliveOtherBatches(t *testing.T) {
	d := newTestDecoder(t, Options{}, "a")
	d.check(`{"a":["x\n",{"b":1}]}`, `[["x\n",{"b":1}]]`, "")
	kept := d.events.Values[0]
	d.events = record.Events{Width: 1}
	d.check(`{"a":["y\t",{"c":2}]}`, `[["y\u0009",{"c":2}]]`, "")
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
				return bigintOrDigits(digits), nil
			}
			return value.Float(f), err
		}
		return bigintOrDigits(string(token)), nil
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
	if _, err := d.Token(); err != nil || depth > MaxDepth {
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
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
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
	for _, c := range jsonCases {
		f.Add([]byte(c.payload))
	}
	f.Add([]byte(`{"a":-12.5,"a rather long name":12345678.12345678,"b":{"c":"d","e":[1,{"c":2}]},"x":123456789012345678}`))
	const paths = "a b.c b.e.c é"
	d := newTestDecoder(f, Options{}, paths)
	f.Fuzz(func(t *testing.T, data []byte) {
		if d.Decoder.(*decoder).parser.(*jsonParser).trail.lessons > maxLessons/8 {
			d = newTestDecoder(t, Options{}, paths) // so that the trail never stops learning
		}
		got, err := ParseJSON(data)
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
			rows, err := d.rows(t, event)
			untaught := newTestDecoder(t, Options{}, paths)
			if first, firstErr := untaught.rows(t, event); first != rows || fmt.Sprint(firstErr) != fmt.Sprint(err) {
				t.Fatalf("%q gave %s, %v, but on a new decoder %s, %v", event, rows, err, first, firstErr)
			}
			var row []value.Value
			for _, path := range pathsOf(paths) {
				row = append(row, want.At(path...))
			}
			if wantErr == nil && want.Kind() == value.KindRecord && (err != nil || rows != value.Array(row).String()) {
				t.Fatalf("%q gave %s, %v; want %v", event, rows, err, row)
			}
			single := d.events.Messages[0].Events == 1 && strings.HasPrefix(event, "{") && strings.HasSuffix(event, "}")
			spellsNotFinite := slices.ContainsFunc(notFinite[:], func(word string) bool { return strings.Contains(event, word) })
			if err == nil && single && !json.Valid([]byte(event)) && !spellsNotFinite {
				t.Fatalf("%q was accepted", event)
			}
		}
	})
}
