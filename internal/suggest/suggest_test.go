package suggest

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"telemetry", "devices", "TumblingWindow", "ttl"}
	for name, want := range map[string]string{
		"telemtry": "telemetry", "DEVICE": "devices", "tumblngwindow": "TumblingWindow", "tl": "ttl",
		"orders": "", "温度温度": "", "x": "", "": "",
	} {
		if got, ok := Nearest(name, known); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}
