package javascript

import (
	"strings"
	"testing"
	"time"

	"tidemark/internal/value"
)

func TestEndlessScriptsStopAndTheRuntimeCarriesOn(t *testing.T) {
	runtime := NewRuntime(100 * time.Millisecond)
	for _, endless := range []string{
		`for (;;) try { for (;;); } catch (e) {}`,
		`return {get a() { for (;;); }}`,
		`throw {toString() { for (;;); }}`,
		`return /^(a|aa)+\1$/.test("a".repeat(100) + "!")`,
	} {
		f, err := runtime.Load("f", "function main(stuck) { if (!stuck) return 7; "+endless+" }")
		if err != nil {
			t.Fatal(err)
		}
		if _, err = f.Call([]value.Value{value.Bit(true)}); err == nil || !strings.Contains(err.Error(), "ran for over 100ms") {
			t.Errorf("%s gives %v", endless, err)
		}
		if got, err := f.Call(nil); err != nil || got.Bigint() != 7 {
			t.Errorf("the call after %s gives %s, %v", endless, got, err)
		}
	}
}
