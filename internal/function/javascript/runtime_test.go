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

func TestFailuresLeaveTheRuntimeUsable(t *testing.T) {
	f, err := NewRuntime(TimeLimit).Load("f", `function main(n) { return n < 0 ? main(n) : "x".repeat(n) }`)
	if err != nil {
		t.Fatal(err)
	}
	for i := range maxCallDepth + 10 {
		impossible := int64(1) << 50
		if i%100 == 0 {
			impossible = -1
		}
		if _, err := f.Call([]value.Value{value.Bigint(impossible)}); err == nil {
			t.Fatalf("%d gives no error", impossible)
		}
	}
	if got, err := f.Call([]value.Value{value.Bigint(2)}); err != nil || got.Text() != "xx" {
		t.Errorf("the next call gives %s, %v", got, err)
	}
}
