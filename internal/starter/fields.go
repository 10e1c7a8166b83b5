package starter

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

const (
	// maxFields bounds the table for events that use their data as field names.
	maxFields = 500
	// commonShare is how many of the events must have a field for the job to rest on it.
	commonShare = 0.9
	// epochDistance is how near its arrival a number must lie to be taken for a time, and not for an id.
	epochDistance = 366 * value.Day
)

// metadata lists the columns that * adds to an event from Kafka.
var metadata = []string{format.ArrivalField, "EventProcessedUtcTime", "PartitionId"}

// timeForm is one way in which a field may hold a time: as a count of units since 1970, or with no unit as a datetime or text.
type timeForm struct {
	unit   string
	length value.Time
}

var timeForms = [...]timeForm{{}, {"second", value.Second}, {"millisecond", value.Millisecond}, {"microsecond", value.Millisecond / 1000}}

func (f timeForm) read(v value.Value, arrival value.Time) (value.Time, bool) {
	switch kind := v.Kind(); {
	case f.unit == "" && kind == value.KindDatetime:
		return v.Datetime(), true
	case f.unit == "" && kind == value.KindText:
		return value.ParseTime(v.Text())
	case f.unit != "" && kind == value.KindBigint:
		at, valid := format.SinceEpoch(v.Bigint(), f.length)
		if !valid {
			return 0, false
		}
		return at.Datetime(), max(at.Datetime()-arrival, arrival-at.Datetime()) < epochDistance
	}
	return 0, false
}

// field is what the sample showed of one path in the events.
type field struct {
	path     []string
	events   int // that have it, and not as NULL
	kinds    []value.Kind
	example  string
	distinct map[string]bool
	// For each of timeForms, how many values are times, and their summed distance from the arrival.
	times    [len(timeForms)]int
	distance [len(timeForms)]float64
}

// Survey collects the fields of a sample's events, in the order in which they first came.
type Survey struct {
	events int
	fields []*field
	byPath map[string]*field
}

// Field describes one field in printable text.
type Field struct {
	Name    string `json:"name"`
	SQL     string `json:"sql"` // its path, as a query spells it
	Type    string `json:"type"`
	Share   string `json:"share"` // of the events that have it
	Example string `json:"example"`
}

// Fields lists what the events have shown.
func (s *Survey) Fields() (all []Field) {
	for _, f := range s.fields {
		var kinds []string
		for _, kind := range f.kinds {
			kinds = append(kinds, kind.String())
		}
		all = append(all, Field{
			Name: letters.Excerpt(strings.Join(f.path, ".")), SQL: sql.SpellPath(f.path), Type: cmp.Or(strings.Join(kinds, " or "), "null"),
			Share: advice.Percent(uint64(f.events), uint64(s.events)), Example: letters.Excerpt(f.example),
		})
	}
	return all
}

// Add takes a row of SELECT * from a topic, and may change it.
func (s *Survey) Add(event []value.Field) {
	if s.events++; s.byPath == nil {
		s.byPath = map[string]*field{}
	}
	var arrival value.Time
	if at, _ := value.Record(event).Lookup(format.ArrivalField); at.Kind() == value.KindDatetime {
		arrival = at.Datetime()
	}
	s.addFields(nil, slices.DeleteFunc(event, func(f value.Field) bool { return nocase.Contains(metadata, f.Name) }), arrival)
}

func (s *Survey) addFields(parent []string, fields []value.Field, arrival value.Time) {
	for _, given := range fields {
		path := append(slices.Clip(parent), strings.Clone(given.Name))
		if given.Value.Kind() == value.KindRecord {
			s.addFields(path, given.Value.Fields(), arrival)
		} else if f := s.field(path); f != nil && !given.Value.IsNull() {
			f.add(given.Value, arrival)
		}
	}
}

func (s *Survey) field(path []string) *field {
	key := strings.ToLower(strings.Join(path, "\x00"))
	if s.byPath[key] == nil && len(s.fields) < maxFields {
		s.byPath[key] = &field{path: path, distinct: map[string]bool{}}
		s.fields = append(s.fields, s.byPath[key])
	}
	return s.byPath[key]
}

func (f *field) add(v value.Value, arrival value.Time) {
	if f.events++; f.events == 1 {
		f.example = string(value.AppendJSON(nil, v))
	}
	if !slices.Contains(f.kinds, v.Kind()) {
		f.kinds = append(f.kinds, v.Kind())
	}
	if text := value.AppendPlain(nil, v); len(text) <= maxKeyBytes {
		f.distinct[string(text)] = true
	}
	for i, form := range timeForms {
		if at, ok := form.read(v, arrival); ok {
			f.times[i]++
			f.distance[i] += math.Abs(float64(at - arrival))
		}
	}
}

// maxKeyBytes is the longest value that is counted as a possible key.
const maxKeyBytes = 128

var (
	// A name with other characters is left to the user, so that no producer's text becomes SQL, YAML or a ${VARIABLE}.
	plainName = regexp.MustCompile(`^[\pL\pN_@ .-]+$`)
	idName    = regexp.MustCompile(`(?i:(^|[_ .-])(id|key))$|(Id|ID|Key)$`)
)

func (f *field) name() string { return f.path[len(f.path)-1] }

func (f *field) sql() string { return "[" + strings.Join(f.path, "].[") + "]" }

func (f *field) isOnly(kinds ...value.Kind) bool {
	return !slices.ContainsFunc(f.kinds, func(kind value.Kind) bool { return !slices.Contains(kinds, kind) })
}

// usable lists the fields that nearly every event has, and that a query can safely name.
func (s *Survey) usable() []*field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f *field) bool {
		return !s.isCommon(f.events) || slices.ContainsFunc(f.path, func(name string) bool { return !plainName.MatchString(name) })
	})
}

func (s *Survey) isCommon(events int) bool { return float64(events) >= commonShare*float64(s.events) }

func (s *Survey) isTime(f *field) bool { return slices.ContainsFunc(f.times[:], s.isCommon) }

// timeField gives the time that lies nearest to the events' arrival, or nil.
func (s *Survey) timeField() (best *field, form timeForm) {
	nearest := math.Inf(1)
	for _, f := range s.usable() {
		for i, count := range f.times {
			if distance := f.distance[i] / float64(count); s.isCommon(count) && distance < nearest {
				best, form, nearest = f, timeForms[i], distance
			}
		}
	}
	return best, form
}

// keyField gives a field whose values repeat, or nil. It prefers one named as an id, and then the most values.
func (s *Survey) keyField() *field {
	keys := slices.DeleteFunc(s.usable(), func(f *field) bool {
		named := idName.MatchString(f.name()) && f.isOnly(value.KindText, value.KindBigint)
		return s.isTime(f) || !named && !f.isOnly(value.KindText) || len(f.distinct) == 0 || len(f.distinct) > max(f.events/2, 1)
	})
	if len(keys) == 0 {
		return nil
	}
	rank := func(f *field) int {
		if idName.MatchString(f.name()) {
			return 1
		}
		return 0
	}
	return slices.MaxFunc(keys, func(a, b *field) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.distinct), len(b.distinct)))
	})
}

// measureField gives the first number that is neither a time nor an id, or nil.
func (s *Survey) measureField() *field {
	for _, f := range s.usable() {
		if f.isOnly(value.KindBigint, value.KindFloat) && !s.isTime(f) && !idName.MatchString(f.name()) {
			return f
		}
	}
	return nil
}

// isDebezium reports whether the events are change events whose envelope was not opened.
func (s *Survey) isDebezium() bool {
	for _, prefix := range []string{"", "payload\x00"} {
		if s.byPath[prefix+"op"] != nil && s.byPath[prefix+"source\x00connector"] != nil {
			return true
		}
	}
	return false
}
