// Package javascript runs users' functions and aggregates on goja, with the standard objects and nothing else.
package javascript

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"tidemark/internal/value"
)

// TimeLimit is how long one call of a script may take in a job.
const TimeLimit = time.Second

const maxCallDepth = 1000

// goja cannot interrupt a regular expression and offers no setting for one, so this is the only bound.
// It is longer than TimeLimit so that the call then fails, where goja alone would report no match.
func init() { regexp2.DefaultMatchTimeout = 2 * TimeLimit }

// Runtime holds loaded scripts, for one goroutine at a time.
type Runtime struct {
	vm       *goja.Runtime
	date     goja.Value // the Date constructor, as it was before any script ran
	watchdog watchdog
	arena    value.Arena
	args     []goja.Value

	functions []*Function
	loaded    int // how many of them are in vm

	enter   goja.Callable // runs work inside goja's handling of exceptions and interrupts
	work    func() error
	failure error
}

// NewRuntime makes a runtime that stops any call which takes longer than limit.
func NewRuntime(limit time.Duration) *Runtime {
	r := &Runtime{watchdog: watchdog{limit: limit}}
	r.replaceVM()
	return r
}

// replaceVM lets go of all that the scripts hold, or have left half done. The next call loads them again.
func (r *Runtime) replaceVM() {
	vm := goja.New()
	vm.SetMaxCallStackSize(maxCallDepth)
	// A sourceMappingURL comment would otherwise make the parser read a file.
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	r.vm, r.date, r.args, r.failure, r.loaded = vm, vm.Get("Date"), nil, nil, 0
	for _, f := range r.functions {
		f.entry, f.call = nil, nil
	}
	r.limitBuiltIns()
	r.localizeDates()
	r.enter, _ = goja.AssertFunction(vm.ToValue(func(goja.FunctionCall) goja.Value {
		if thrown := vm.Try(func() { r.failure = r.loadAndWork() }); thrown != nil {
			r.failure = thrown
		}
		r.failure = r.explain(r.failure)
		return nil
	}))
}

// guard runs work under the limits. Anything that touches a script's objects belongs in work, since
// even reading a property or printing an exception can run the script's code.
// It may run work more than once.
func (r *Runtime) guard(work func() error) error {
	grownHeap, err := r.attempt(work)
	if grownHeap > 0 {
		return r.repeat(work, grownHeap)
	}
	return err
}

// attempt runs work once. If the growth of the heap interrupted it, it gives the heap's size and no error.
func (r *Runtime) attempt(work func() error) (grownHeap int64, err error) {
	r.work, r.failure = work, nil
	r.watchdog.start(r.vm)
	err = r.enterSafely()
	why, heap := r.watchdog.stop()
	if why != notInterrupted {
		r.replaceVM()
	}
	switch _, thrown := errors.AsType[*goja.Exception](err); {
	case why == heapGrew:
		return heap, nil
	case why == tooLarge:
		return 0, errOverMemory()
	case why == tooSlow:
		return 0, fmt.Errorf("the script ran for over %s", r.watchdog.limit)
	case thrown:
		return 0, errors.New("the script threw something that cannot be printed")
	case err != nil:
		return 0, r.explain(err)
	}
	return 0, r.failure
}

// enterSafely also catches the Go panics that goja lets through, as from a length that overflows:
// an event's value can cause one, and must not stop the job.
func (r *Runtime) enterSafely() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the script failed: %v", cause)
		}
	}()
	_, err = r.enter(nil)
	return err
}

// explain turns goja's errors, which hold the script's objects, into plain ones.
func (r *Runtime) explain(err error) error {
	if _, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return fmt.Errorf("the script's calls nest over %d deep", maxCallDepth)
	}
	thrown, ok := errors.AsType[*goja.Exception](err)
	if !ok {
		return err
	}
	for _, frame := range thrown.Stack() {
		if line := frame.Position().Line; line > 0 {
			return fmt.Errorf("line %d: the script threw %.300s", line, thrown.Value().String())
		}
	}
	return fmt.Errorf("the script threw %.300s", thrown.Value().String())
}

// Function is a loaded script's entry point.
type Function struct {
	runtime      *Runtime
	name, source string // the source is an expression for the entry point
	entry        goja.Value
	call         goja.Callable
}

// Call runs the function as a scalar.
func (f *Function) Call(args []value.Value) (result value.Value, err error) {
	r := f.runtime
	err = r.guard(func() error {
		r.args = r.args[:0]
		for _, arg := range args {
			r.args = append(r.args, r.toScript(arg))
		}
		returned, err := f.call(nil, r.args...)
		if err == nil {
			result, err = r.fromScript(returned)
		}
		return err
	})
	return result, err
}

// accumulator is one instance of an aggregate.
type accumulator struct {
	this                      *goja.Object
	accumulate, computeResult goja.Callable
}

func (f *Function) newAccumulator() (a accumulator, err error) {
	if a.this, err = f.runtime.vm.New(f.entry); err != nil {
		return a, err
	}
	var methods [3]goja.Callable
	for i, name := range [...]string{"init", "accumulate", "computeResult"} {
		var ok bool
		if methods[i], ok = goja.AssertFunction(a.this.Get(name)); !ok {
			return a, fmt.Errorf("an aggregate's constructor must define this.%s", name)
		}
	}
	a.accumulate, a.computeResult = methods[1], methods[2]
	_, err = methods[0](a.this)
	return a, err
}

// CheckAggregate reports why the function cannot serve as an aggregate's constructor.
func (f *Function) CheckAggregate() error {
	return f.runtime.guard(func() error {
		_, err := f.newAccumulator()
		return err
	})
}

// Fold runs a new instance of the aggregate over the rows. The time limit applies to each row by itself, and the
// memory limit to all together. It may go through the rows more than once.
func (f *Function) Fold(rows iter.Seq2[value.Value, value.Time]) (result value.Value, err error) {
	r := f.runtime
	err = r.guard(func() error {
		a, err := f.newAccumulator()
		if err != nil {
			return err
		}
		for v, at := range rows {
			r.watchdog.extend()
			if _, err := a.accumulate(a.this, r.toScript(v), r.toScript(value.Datetime(at))); err != nil {
				return err
			}
		}
		r.watchdog.extend()
		returned, err := a.computeResult(a.this)
		if err == nil {
			result, err = r.fromScript(returned)
		}
		return err
	})
	return result, err
}
