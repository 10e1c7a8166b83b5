package javascript

import (
	"strconv"
	"strings"

	"github.com/dop251/goja"
)

// A built-in cannot be interrupted, so those that can make much of little are asked beforehand what they will take.

const (
	elementBytes = 16       // of one element of an array
	smallBytes   = 64 << 10 // so little that the watchdog's own looks will do
)

// cost estimates the bytes that a call of a built-in allocates.
type cost func(goja.FunctionCall) float64

type builtIn = func(goja.FunctionCall) goja.Value

func (r *Runtime) limitBuiltIns() {
	text, array := r.object("String", "prototype"), r.object("Array", "prototype")
	r.limit(text, vastTextBytes, text.GetOwnPropertyNames()...)
	r.limit(text, operandBytes, "concat")
	r.limit(text, func(c goja.FunctionCall) float64 { return bytesOf(c.This) * count(c.Argument(0)) }, "repeat")
	r.limit(text, func(c goja.FunctionCall) float64 { return count(c.Argument(0)) }, "padStart", "padEnd")
	r.limit(text, splitBytes, "split")
	r.limit(text, replaceAllBytes, "replaceAll")

	r.limit(array, func(c goja.FunctionCall) float64 { return elementsOf(c.This) * elementBytes },
		"fill", "keys", "values", "entries", "sort", "toSorted", "toReversed", "toSpliced", "with")
	rethrow(array.SetSymbol(goja.SymIterator, array.Get("values")))
	r.limit(array, operandBytes, "concat")
	r.limit(array, func(c goja.FunctionCall) float64 { return nestedBytes(c.This, 0, 0) }, "flat")
	r.limit(array, func(c goja.FunctionCall) float64 {
		return nestedBytes(c.This, 0, 0) + elementsOf(c.This)*bytesOf(c.Argument(0))
	}, "join")

	r.limit(r.object("Array"), func(c goja.FunctionCall) float64 { return elementsOf(c.Argument(0)) * elementBytes }, "from")
	r.limit(r.object("Function", "prototype"), func(c goja.FunctionCall) float64 { return elementsOf(c.Argument(1)) * elementBytes }, "apply")
	r.limit(r.object("JSON"), func(c goja.FunctionCall) float64 { return nestedBytes(c.Argument(0), 0, 0) }, "stringify", "parse")
	for _, name := range r.vm.GlobalObject().GetOwnPropertyNames() {
		if name == "ArrayBuffer" || name != "Array" && strings.HasSuffix(name, "Array") {
			r.limitBuffer(name)
		}
	}
}

// object follows a path from the global object.
func (r *Runtime) object(path ...string) *goja.Object {
	object := r.vm.GlobalObject()
	for _, name := range path {
		object = object.Get(name).ToObject(r.vm)
	}
	return object
}

func (r *Runtime) limit(owner *goja.Object, bytes cost, methods ...string) {
	for _, name := range methods {
		if method, ok := owner.Get(name).Export().(builtIn); ok && name != "constructor" {
			rethrow(owner.Set(name, func(call goja.FunctionCall) goja.Value {
				r.reserve(bytes(call))
				return method(call)
			}))
		}
	}
}

// limitBuffer limits the constructor of ArrayBuffer or of a typed array.
func (r *Runtime) limitBuffer(name string) {
	original, width := r.object(name), 1.0
	if declared := original.Get("BYTES_PER_ELEMENT"); declared != nil {
		width = declared.ToFloat()
	}
	construct, _ := goja.AssertConstructor(original)
	limited := r.vm.ToValue(r.vm.NewProxy(original, &goja.ProxyTrapConfig{
		Construct: func(_ *goja.Object, args []goja.Value, newTarget *goja.Object) *goja.Object {
			if len(args) > 0 {
				r.reserve(max(count(args[0]), elementsOf(args[0])) * width)
			}
			made, err := construct(newTarget, args...)
			rethrow(err)
			return made
		},
	}))
	rethrow(original.DefineDataPropertySymbol(goja.SymHasInstance, r.vm.ToValue(r.hasInstance), goja.FLAG_FALSE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	rethrow(r.object(name, "prototype").Set("constructor", limited))
	rethrow(r.vm.Set(name, limited))
}

// hasInstance is instanceof, which goja lacks for a proxy.
func (r *Runtime) hasInstance(call goja.FunctionCall) goja.Value {
	prototype := call.This.ToObject(r.vm).Get("prototype")
	object, _ := call.Argument(0).(*goja.Object)
	for object != nil {
		if object = object.Prototype(); object != nil && object.SameAs(prototype) {
			return r.vm.ToValue(true)
		}
	}
	return r.vm.ToValue(false)
}

// reserve throws if the call may not have that much more. The script cannot catch it, as it is interrupted too.
func (r *Runtime) reserve(bytes float64) {
	if bytes > smallBytes && !r.watchdog.reserve(bytes) {
		panic(r.vm.NewTypeError("out of memory"))
	}
}

// count reads a number without running any of the script's code.
func count(v goja.Value) float64 {
	if goja.IsNumber(v) || goja.IsString(v) {
		if n := v.ToFloat(); n > 0 {
			return n
		}
	}
	return 0
}

// elementsOf is the length of text, or of anything that a built-in takes for an array.
func elementsOf(v goja.Value) float64 {
	switch v := v.(type) {
	case goja.String:
		return float64(v.Length())
	case *goja.Object:
		return count(v.Get("length"))
	}
	return 0
}

func isArray(v goja.Value) bool {
	object, ok := v.(*goja.Object)
	return ok && object.ClassName() == "Array"
}

// bytesOf is the size of text, or of an array without what its elements refer to.
func bytesOf(v goja.Value) float64 {
	if isArray(v) {
		return elementsOf(v) * elementBytes
	}
	if text, ok := v.(goja.String); ok {
		return float64(text.Length())
	}
	return 0
}

// nestedBytes adds to a total the size of v with all the text and arrays in it, each as often as it occurs.
// It stops counting past the limit.
func nestedBytes(v goja.Value, depth int, total float64) float64 {
	if total += bytesOf(v); isArray(v) && depth < maxResultDepth {
		for i, n := 0, elementsOf(v); float64(i) < n && total <= float64(memoryLimit()); i++ {
			total = nestedBytes(v.(*goja.Object).Get(strconv.Itoa(i)), depth+1, total)
		}
	}
	return total
}

func operandBytes(call goja.FunctionCall) float64 {
	total := bytesOf(call.This)
	for _, arg := range call.Arguments {
		total += bytesOf(arg)
	}
	return total
}

// vastTextBytes is for text that + has built, which takes its memory only when it is first read. Text within the
// limit costs nothing, since a script may read it a character at a time.
func vastTextBytes(call goja.FunctionCall) float64 {
	if bytes := bytesOf(call.This); bytes > float64(memoryLimit()) {
		return bytes
	}
	return 0
}

func splitBytes(call goja.FunctionCall) float64 {
	return 2 * elementBytes * occurrences(call)
}

func replaceAllBytes(call goja.FunctionCall) float64 {
	return bytesOf(call.Argument(1)) * occurrences(call)
}

// occurrences counts a method's first argument in its text, if that argument is text too.
func occurrences(call goja.FunctionCall) float64 {
	if !goja.IsString(call.This) || !goja.IsString(call.Argument(0)) || operandBytes(call) > float64(memoryLimit()) {
		return 0
	}
	return float64(strings.Count(call.This.String(), call.Argument(0).String()))
}
