package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/value"
)

var errNoOperation = errors.New(`not a Debezium change event: it has no field "op"`)

var operations = map[string]string{"c": "create", "u": "update", "d": "delete", "r": "read"}

// The fields that stand beside a changed row's columns.
const (
	fieldOperation = "_op"
	fieldBefore    = "_before"
	fieldSource    = "_source"
	fieldTime      = "_ts"
)

// The first columns read of a change event.
const (
	columnOperation = iota
	columnSourceTime
	columnConnectorTime
)

// changeLayout maps a query's paths to those of a change event. Each is read twice over: at the top level,
// and under "payload", where the schema envelope puts it.
type changeLayout struct {
	paths   [][]string
	columns []changeColumn
}

// changeColumn says where one of the query's columns comes from.
type changeColumn struct {
	field string // one of the added fields, "" for a column of the row, or "*" for the whole event
	first int    // among the paths
}

func newChangeLayout(paths [][]string) *changeLayout {
	l := &changeLayout{paths: [][]string{{"op"}, {"source", "ts_ms"}, {"ts_ms"}}}
	for _, path := range paths {
		column := changeColumn{field: "*", first: len(l.paths)}
		if len(path) > 0 {
			column.field = strings.ToLower(path[0])
		}
		switch {
		case len(path) == 0:
			l.read(nil, "after", "before", "source")
		case column.field == fieldBefore || column.field == fieldSource:
			l.read(path[1:], column.field[1:])
		case len(path) > 1 || column.field != fieldOperation && column.field != fieldTime:
			column.field = ""
			l.read(path, "after", "before")
		}
		l.columns = append(l.columns, column)
	}
	for _, path := range slices.Clone(l.paths) {
		l.read(path, "payload")
	}
	return l
}

func (l *changeLayout) read(path []string, parents ...string) {
	for _, parent := range parents {
		l.paths = append(l.paths, append([]string{parent}, path...))
	}
}

// translate fills row from the values at the layout's paths.
func (l *changeLayout) translate(row, event []value.Value, memory *Memory) error {
	if event[columnOperation].IsNull() {
		event = event[len(l.paths)/2:]
	}
	code := event[columnOperation].Text()
	operation, image := value.Text(operations[code]), 0
	switch {
	case code == "":
		return errNoOperation
	case operation.Text() == "":
		return fmt.Errorf("a Debezium event whose op is %.20q holds no changed row", code)
	case code == "d":
		image = 1
	}
	for i, column := range l.columns {
		switch values := event[column.first:]; column.field {
		case "":
			row[i] = values[image]
		case fieldOperation:
			row[i] = operation
		case fieldTime:
			row[i] = changeTime(event)
		case fieldBefore, fieldSource:
			row[i] = values[0]
		default:
			row[i] = wholeChange(values[image], memory, []value.Field{
				{Name: fieldOperation, Value: operation}, {Name: fieldBefore, Value: values[1]},
				{Name: fieldSource, Value: values[2]}, {Name: fieldTime, Value: changeTime(event)},
			})
		}
	}
	return nil
}

// changeTime is when the database made the change or, failing that, when the connector saw it.
func changeTime(event []value.Value) value.Value {
	milliseconds := func(v value.Value) int64 {
		if v.Kind() != value.KindBigint {
			return 0
		}
		return v.Bigint()
	}
	var check wire
	count := cmp.Or(milliseconds(event[columnSourceTime]), milliseconds(event[columnConnectorTime]))
	if t := check.datetime(count, value.Millisecond); count != 0 && check.err == nil {
		return t
	}
	return value.Null
}

func wholeChange(image value.Value, memory *Memory, added []value.Field) value.Value {
	fields := memory.fields.take(len(image.Fields()) + len(added))[:0]
	for _, field := range image.Fields() {
		if !slices.ContainsFunc(added, func(ours value.Field) bool { return strings.EqualFold(ours.Name, field.Name) }) {
			fields = append(fields, field)
		}
	}
	return value.Record(append(fields, added...))
}

// changeParser turns another parser's events into changed rows.
type changeParser struct {
	*changeLayout
	inner  parser
	events rows
}

func (p *changeParser) parse(ctx context.Context, payload []byte, out *rows) error {
	p.events.truncate(0)
	p.events.width, p.events.memory = len(p.paths), out.memory
	firstErr := p.inner.parse(ctx, payload, &p.events)
	for i := range p.events.count {
		if err := p.translate(out.add(), p.events.row(i), out.memory); err != nil {
			out.truncate(out.count - 1)
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}

// changeFile reads a file of JSON change events.
type changeFile struct {
	*jsonFile
	layout *changeLayout
}

func (f changeFile) Fork() FileReader { return changeFile{f.jsonFile.Fork().(*jsonFile), f.layout} }

func (f changeFile) Read(ctx context.Context, b *Block) (int, error) {
	events, row := *b, make([]value.Value, len(f.layout.columns))
	events.Emit = func(offset int64, payload []byte, event []value.Value, err error) {
		if err == nil {
			err = f.layout.translate(row, event, b.Memory)
		}
		b.Emit(offset, payload, row, err)
	}
	return f.jsonFile.Read(ctx, &events)
}
