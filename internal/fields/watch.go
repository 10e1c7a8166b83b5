// Package fields finds the fields that a query reads and its data lacks. Such a field is NULL, which is easily
// overlooked, and is most often a name that is spelled another way.
//
// Each input has a Watch. Its decoders show it their rows, and now and then a whole event, from which it learns the
// names that it can suggest. Once every field has been seen, Looking is false and the watch costs one atomic load.
package fields

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"tidemark/internal/record"
	"tidemark/internal/suggest"
	"tidemark/internal/value"
)

// Bounds on what a Watch remembers and says.
const (
	maxNames   = 2000
	maxDepth   = 8
	namesShown = 12
)

// metadata names what a file's events may leave out.
var metadata = []string{"EventEnqueuedUtcTime", "EventProcessedUtcTime", "PartitionId"}

// Watch follows the events of one input until each field that the query reads has been seen. Any goroutine
// may use it. A nil Watch looks for nothing.
type Watch struct {
	looking atomic.Bool

	mutex  sync.Mutex
	unseen []field
	events bool     // there has been one
	names  []string // the dotted paths of the fields that were seen in whole events
	known  map[string]bool
}

// field is something that the query reads, and the columns in which it may turn up.
type field struct {
	paths   [][]string
	columns []int
}

// NewWatch looks for the paths that are read of an input. The planner reads input.x both as x and as the
// field x of a record named like the input, so either will do.
func NewWatch(input string, paths [][]string) *Watch {
	w := &Watch{known: map[string]bool{}}
	same := func(a, b []string) bool { return slices.EqualFunc(a, b, strings.EqualFold) }
	for column, path := range paths {
		if len(path) == 0 || slices.ContainsFunc(metadata, func(name string) bool { return same(path[len(path)-1:], []string{name}) }) {
			continue
		}
		if strings.EqualFold(path[0], input) && slices.ContainsFunc(paths, func(other []string) bool { return same(other, path[1:]) }) {
			continue
		}
		f := field{[][]string{path}, []int{column}}
		qualified := slices.Concat([]string{input}, path)
		if at := slices.IndexFunc(paths, func(other []string) bool { return same(other, qualified) }); at >= 0 {
			f.paths, f.columns = append(f.paths, qualified), append(f.columns, at)
		}
		w.unseen = append(w.unseen, f)
	}
	w.looking.Store(len(w.unseen) > 0)
	return w
}

// Looking reports whether some field has not been seen yet.
func (w *Watch) Looking() bool { return w != nil && w.looking.Load() }

// Observe notes the fields that have a value in some rows, whose columns are the watch's paths.
func (w *Watch) Observe(events *record.Events) {
	if !w.Looking() || len(events.Values) == 0 {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.see(func(f field) bool {
		for _, column := range f.columns {
			for i := column; i < len(events.Values); i += events.Width {
				if !events.Values[i].IsNull() {
					return true
				}
			}
		}
		return false
	})
}

// Learn notes the fields of a whole event. Unlike a row, it tells a null from no field, and gives names to suggest.
func (w *Watch) Learn(event value.Value) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.see(func(f field) bool {
		return slices.ContainsFunc(f.paths, func(path []string) bool { return mayHold(event, path) })
	})
	w.learnNames(event, "", 0)
}

func (w *Watch) see(found func(field) bool) {
	w.unseen, w.events = slices.DeleteFunc(w.unseen, found), true
	w.looking.Store(len(w.unseen) > 0)
}

// mayHold reports whether a record has the path, or a null on the way to it.
func mayHold(v value.Value, path []string) bool {
	for _, name := range path {
		var found bool
		if v, found = v.Lookup(name); !found || v.IsNull() {
			return found
		}
	}
	return true
}

func (w *Watch) learnNames(record value.Value, prefix string, depth int) {
	for _, f := range record.Fields() {
		if len(w.names) >= maxNames || depth >= maxDepth {
			return
		}
		name := prefix + f.Name[:min(len(f.Name), 100)]
		if !w.known[name] {
			name = strings.Clone(name)
			w.known[name], w.names = true, append(w.names, name)
		}
		w.learnNames(f.Value, name+".", depth+1)
	}
}

// Notices says which fields no event has had. The subject starts each sentence, as in "no event has had".
func (w *Watch) Notices(subject string) (notices []string) {
	if !w.Looking() {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, f := range w.unseen {
		if w.events {
			notices = append(notices, fmt.Sprintf("%s the field %q, so the query reads it as NULL%s",
				subject, strings.Join(f.paths[0], "."), w.hint(f.paths[0])))
		}
	}
	return notices
}

// hint names the nearest field: a slip of the hand away, or the same name at another level, or one that holds it.
func (w *Watch) hint(path []string) string {
	nearest, found := suggest.Nearest(strings.Join(path, "."), w.names)
	wanted := strings.ToLower(path[len(path)-1])
	for _, related := range []func(string) bool{
		func(name string) bool { return name == wanted },
		func(name string) bool {
			return min(len(name), len(wanted)) > 1 && (strings.Contains(name, wanted) || strings.Contains(wanted, name))
		},
	} {
		at := slices.IndexFunc(w.names, func(name string) bool { return related(strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])) })
		if !found && at >= 0 {
			nearest, found = w.names[at], true
		}
	}
	switch {
	case found:
		return fmt.Sprintf("; the nearest field seen is %q", nearest)
	case len(w.names) > 0:
		return fmt.Sprintf("; the fields seen include %q", w.names[:min(len(w.names), namesShown)])
	default:
		return ""
	}
}
