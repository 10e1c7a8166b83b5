package ratelog

import (
	"io"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachMessageIsLoggedOnceInAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		l := New(slog.New(slog.NewTextHandler(&out, nil)), 3*time.Second)
		for second := range 5 {
			l.Failure("down", io.EOF)
			l.Warn("slow", "second", second)
			time.Sleep(time.Second)
		}
		got := regexp.MustCompile(`time=.* msg=`).ReplaceAllString(out.String(), "")
		if want := "down error=EOF failures=1\nslow second=0\ndown error=EOF failures=3\nslow second=3\n"; got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}
