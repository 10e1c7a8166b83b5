package javascript

import (
	"strings"
	"testing"
)

func TestDateOptionsAreObeyedOrRefused(t *testing.T) {
	for call, want := range map[string]string{
		`winter.toLocaleString("en-US", {timeZone: "America/Chicago"})`:                          "1/4/2026, 9:05:06 PM",
		`summer.toLocaleString("en-US", {timeZone: "America/Chicago", hour12: false})`:           "8/4/2026, 22:05:06",
		`winter.toLocaleDateString("en-GB", {timeZone: "Pacific/Honolulu"})`:                     "04/01/2026",
		`winter.toLocaleTimeString(undefined, {timeZone: "Asia/Kolkata"})`:                       "08:35:06",
		`summer.toLocaleString("sv-SE", {timeZone: "UTC"})`:                                      "2026-08-05 03:05:06",
		`"" + new Date(winter.toLocaleString("en-US", {timeZone: "America/Denver"})).getHours()`: "20",
		`new Date(NaN).toLocaleString("en-US", {timeZone: "UTC"})`:                               "Invalid Date",
		`winter.toLocaleString("en-US", {timeZone: "Mars/Olympus"})`:                             "error: unknown time zone",
		`winter.toLocaleString("en-US", {weekday: "long"})`:                                      "error: option weekday is not supported",
		`winter.toLocaleDateString("fr-FR")`:                                                     "error: locale fr-FR is not supported",
	} {
		f, err := NewRuntime(TimeLimit).Load("f", `function main() {
			var winter = new Date("2026-01-05T03:05:06Z"), summer = new Date("2026-08-05T03:05:06Z"); return `+call+` }`)
		if err != nil {
			t.Fatal(err)
		}
		got, err := f.Call(nil)
		if cause, fails := strings.CutPrefix(want, "error: "); fails != (err != nil) || fails && !strings.Contains(err.Error(), cause) || !fails && got.Text() != want {
			t.Errorf("%s gives %s, %v", call, got, err)
		}
	}
}
