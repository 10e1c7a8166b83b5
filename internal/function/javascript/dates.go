package javascript

import (
	"strings"
	"time"

	"github.com/dop251/goja"

	"tidemark/internal/value"
)

// dateStyle is how a locale writes a date and a time, as layouts of package time.
type dateStyle struct{ date, between, clock string }

const (
	clock24 = "15:04:05"
	clock12 = "3:04:05 PM"
)

var dateStyles = map[string]dateStyle{
	"":      {"01/02/2006", ", ", clock24}, // goja's own
	"en-us": {"1/2/2006", ", ", clock12},
	"en-gb": {"02/01/2006", ", ", clock24},
	"de-de": {"2.1.2006", ", ", clock24},
	"sv-se": {"2006-01-02", " ", clock24},
}

// localizeDates replaces goja's toLocale methods of Date, which ignore their arguments, with ones that obey or throw.
func (r *Runtime) localizeDates() {
	prototype, zones := r.object("Date", "prototype"), map[string]*time.Location{}
	for name, layout := range map[string]func(dateStyle) string{
		"toLocaleString":     func(s dateStyle) string { return s.date + s.between + s.clock },
		"toLocaleDateString": func(s dateStyle) string { return s.date },
		"toLocaleTimeString": func(s dateStyle) string { return s.clock },
	} {
		original := prototype.Get(name).Export().(builtIn)
		rethrow(prototype.Set(name, func(call goja.FunctionCall) goja.Value {
			at, valid := call.This.Export().(time.Time)
			if !valid {
				return original(call)
			}
			style, zone := r.dateOptions(call.Argument(0), call.Argument(1), zones)
			return r.vm.ToValue(at.In(zone).Format(layout(style)))
		}))
	}
}

func (r *Runtime) dateOptions(locale, options goja.Value, zones map[string]*time.Location) (dateStyle, *time.Location) {
	style, zone := dateStyles[""], time.Local
	if !goja.IsUndefined(locale) {
		var known bool
		if style, known = dateStyles[strings.ToLower(locale.String())]; !known {
			panic(r.vm.NewTypeError("the locale %s is not supported; use en-US, en-GB, de-DE or sv-SE", locale))
		}
	}
	if goja.IsUndefined(options) {
		return style, zone
	}
	object := options.ToObject(r.vm)
	for _, name := range object.Keys() {
		switch option := object.Get(name); {
		case goja.IsUndefined(option):
		case name == "timeZone":
			zone = r.timeZone(option.String(), zones)
		case name == "hour12" && !option.ToBoolean():
			style.clock = clock24
		case name == "hour12" && style.clock == clock12:
		default:
			panic(r.vm.NewTypeError("the date option %s is not supported; there are timeZone and hour12: false", name))
		}
	}
	return style, zone
}

func (r *Runtime) timeZone(name string, known map[string]*time.Location) *time.Location {
	if known[name] == nil {
		zone, err := value.LoadZone(name)
		if err != nil {
			panic(r.vm.NewTypeError("unknown time zone %q; write one such as Europe/Berlin", name))
		}
		known[name] = zone
	}
	return known[name]
}
