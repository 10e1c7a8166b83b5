package javascript

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"tidemark/internal/value"
)

const testLimit = 4 << 20

// loadLimited loads a script that only the memory limit can stop.
func loadLimited(t *testing.T, source string) *Function {
	t.Helper()
	ShareMemory(testLimit * callsPerMemory)
	t.Cleanup(func() { ShareMemory(0) })
	runtime.GC()
	f, err := NewRuntime(time.Hour).Load("f", source)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func expectOverMemory(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "needs over 4.0 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestACallThatKeepsAllocatingFailsAlone(t *testing.T) {
	for _, body := range []string{
		`var all = []; for (;;) all.push({n: all.length})`,
		`kept = []; for (;;) try { kept.push("ab".repeat(1e5)) } catch (e) {}`,
		`var text = ""; for (var i = 0; ; i++) text += i + ", and the one after that is "`,
		`var all = [1]; for (;;) all = all.concat(all)`,
	} {
		t.Run(body, func(t *testing.T) {
			f := loadLimited(t, "var seven = 7; function main(greedy) { if (!greedy) return seven; "+body+" }")
			_, before := readHeap()
			_, err := f.Call([]value.Value{value.Bit(true)})
			expectOverMemory(t, err)
			runtime.GC()
			if _, after := readHeap(); after-before > testLimit/2 {
				t.Errorf("%d bytes are still held", after-before)
			}
			if got, err := f.Call(nil); err != nil || got.Bigint() != 7 {
				t.Errorf("the next call gives %s, %v", got, err)
			}
		})
	}
}

func TestOneVastAllocationIsNeverMade(t *testing.T) {
	for _, expression := range []string{
		`"ab".repeat(n)`, `"".padEnd(n)`, `Array(n).fill(0)`, `Array(n).join("-")`, `Array.from({length: n})`, `[...Array(n)]`,
		`[...Array(n).keys()]`, `Math.max.apply(null, Array(n))`, `new Float64Array(n)`, `new ArrayBuffer(n)`, `JSON.stringify([Array(n)])`,
		`Array(500).fill(line).join()`, `Array(500).fill(line)`, `line.replaceAll("x", "y".repeat(500))`, `line.repeat(20).split("")`,
		`doubled()`, `doubled().toUpperCase()`,
	} {
		t.Run(expression, func(t *testing.T) {
			f := loadLimited(t, `var n = 5e7, line = "x".repeat(1e5)
				function doubled() { var text = line; while (text.length < n) text += text; return text }
				function main() { try { return `+expression+` } catch (e) { return "caught" } }`)
			before, _ := readHeap()
			_, err := f.Call(nil)
			expectOverMemory(t, err)
			if after, _ := readHeap(); after-before > 2*testLimit {
				t.Errorf("it allocated %d bytes", after-before)
			}
		})
	}
}

func TestAnAggregatesStateIsLimited(t *testing.T) {
	f := loadLimited(t, `function main() { this.init = function () { this.all = [] }
		this.accumulate = function (n) { this.all.push("x".repeat(n)) }; this.computeResult = function () { return this.all.length } }`)
	_, err := f.Fold(func(yield func(value.Value, value.Time) bool) {
		for yield(value.Bigint(1000), value.UnixEpoch) {
			continue
		}
	})
	expectOverMemory(t, err)
}

func TestACallIsNotBlamedForGarbageOrForOthersMemory(t *testing.T) {
	f := loadLimited(t, `function main() { this.init = function () { this.total = 0 }
		this.accumulate = function (n) { this.total += "x".repeat(n).length }; this.computeResult = function () { return this.total } }`)
	var others [][]byte
	passes := 0
	got, err := f.Fold(func(yield func(value.Value, value.Time) bool) {
		passes++
		for i := 0; i < 100 && yield(value.Bigint(200_000), value.UnixEpoch); i++ {
			if i == 10 && len(others) < 3 {
				others = append(others, make([]byte, 3*testLimit))
			}
		}
	})
	if err != nil || got.Bigint() != 100*200_000 || passes < 2 {
		t.Errorf("got %s, %v after %d passes", got, err, passes)
	}
	runtime.KeepAlive(others)
}

func TestLimitedBuiltInsStillWork(t *testing.T) {
	f := loadLimited(t, `function main() {
		var bytes = new Uint8Array([3, 1, 2]), names = [], ring = [1], long = {length: 1e12}
		for (var name in [0]) names.push(name)
		ring.push(ring)
		return [bytes instanceof Uint8Array, bytes.constructor === Uint8Array, bytes.slice(1).join(""), Uint16Array.from([7])[0],
			new DataView(bytes.buffer).getUint8(0), names, [..."ab"].concat([...[1, 2].keys()]), "a,b".split(",")[1].padStart(2, "0"),
			ring.join(), JSON.stringify([].concat(long)), "".constructor === String, Math.max.apply(long, [1, 5])].join(" ") }`)
	const want = `true true 12 7 3 0 a,b,0,1 0b 1, [{"length":1000000000000}] true 5`
	if got, err := f.Call(nil); err != nil || got.Text() != want {
		t.Errorf("got %s, %v", got, err)
	}
}
