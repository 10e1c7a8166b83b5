package value

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimeAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		at := Day + Time(random.Int64N(int64(MaxTime-2*Day)))
		zoned := at.Go().In(time.FixedZone("", 900*(random.IntN(96)-48))).Format(time.RFC3339Nano)
		if got, ok := ParseTime(zoned); !ok || got != at || TimeOf(at.Go()) != at {
			t.Fatalf("%s reads as %s, want %s", zoned, got, at)
		}
		if want := at.Go().Format("2006-01-02T15:04:05.0000000Z"); at.String() != want {
			t.Fatalf("printed %s, want %s", at, want)
		}
	}
}

func TestTimeSpellings(t *testing.T) {
	want := TimeOf(time.Date(2024, 2, 29, 8, 0, 0, 0, time.UTC))
	for _, text := range []string{
		"2024-02-29T08:00:00Z", " 2024-02-29 8:00 ", "2024/02/29t08:00:00,00000009z", "2024-02-29T00:00:00-08",
		"2024-02-29 13:30:00 +0530", "2024-02-29 08:00:00 UTC",
	} {
		if got, ok := ParseTime(text); !ok || got != want {
			t.Errorf("%q reads as %s, %t", text, got, ok)
		}
	}
	for _, text := range []string{
		"", "2023-02-29", "1900-02-29", "2024-13-01", "0000-01-01", "02/29/2024", "2024-02-29T", "2024-02-29T24:00",
		"2024-02-29T08:00:60", "2024-02-29T08:00:00.", "2024-02-29T08:00:00Zx", "0001-01-01T00:00:00+01:00",
	} {
		if got, ok := ParseTime(text); ok {
			t.Errorf("%q reads as %s", text, got)
		}
	}
}

func TestCeilTo(t *testing.T) {
	for _, c := range [][4]Time{{20, 10, 0, 20}, {21, 10, 0, 30}, {20, 10, -1, 29}, {1, 10, 25, 5}} {
		if got := c[0].CeilTo(c[1], c[2]); got != c[3] {
			t.Errorf("%d gives %d", c, got)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"2024-02-29T08:00:00.123+05:30", "2024-02-29T08:01:60Z", "2024-02-29 08:00:07", "2024-02-29T8:00+05:30", " 2024-02-29T8:00:01"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := ParseTime(text)
		var parser TimeParser
		parser.Parse("2024-02-29T08:00:59Z")
		for range 2 {
			if cached, cachedOK := parser.Parse(text); cachedOK != ok || ok && cached != at {
				t.Errorf("%q reads as %s, and through a TimeParser as %s", text, at, cached)
			}
		}
		if ok {
			if again, _ := ParseTime(at.String()); again != at || !at.Valid() {
				t.Errorf("%q reads as %s and then as %s", text, at, again)
			}
		}
	})
}

func TestTimesAsProgramsPrintThem(t *testing.T) {
	var parser TimeParser
	for text, want := range map[string]string{
		"20250607T080910Z":                                 "2025-06-07T08:09:10.0000000Z",
		"20250607T080910.25+0200":                          "2025-06-07T06:09:10.2500000Z",
		"20250607T0809":                                    "2025-06-07T08:09:00.0000000Z",
		"2025-06-07T08:09:10-04:00[America/New_York]":      "2025-06-07T12:09:10.0000000Z",
		"2025-06-07T08:09Z[UTC]":                           "2025-06-07T08:09:00.0000000Z",
		"2025-06-07T08:09:10Z[Europe/London]":              "2025-06-07T08:09:10.0000000Z",
		"2025-06-07 08:09:10.5 +0000 UTC":                  "2025-06-07T08:09:10.5000000Z",
		"2025-06-07 08:09:10 +0545 +0545":                  "2025-06-07T02:24:10.0000000Z",
		"2025-06-07 08:09:10.1 +0200 CEST m=+12.000000001": "2025-06-07T06:09:10.1000000Z",
		"2025-06-07T08:09:10[Europe/Paris]":                "",
		"2025-06-07 08:09:10 CEST":                         "",
		"2025-06-07 08:09:10 +0200 PM":                     "",
		"20250607":                                         "",
		"20251307T080910Z":                                 "",
		"1749283750000":                                    "",
	} {
		for _, parse := range []func(string) (Time, bool){ParseTime, parser.Parse} {
			if got, ok := parse(text); ok != (want != "") || ok && got.String() != want {
				t.Errorf("%s gave %s, %v; want %s", text, got, ok, want)
			}
		}
	}
}
