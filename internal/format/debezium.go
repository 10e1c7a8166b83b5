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

func operationOf(code string) string {
	switch code {
	case "c":
		return "create"
	case "u":
		return "update"
	case "d":
		return "delete"
	case "r":
		return "read"
	}
	return ""
}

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
	columnSchema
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
	l := &changeLayout{paths: [][]string{{"op"}, {"source", "ts_ms"}, {"ts_ms"}, {"schema"}}}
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

// changeReader turns change events into rows.
type changeReader struct {
	*changeLayout
	images imageReader

	// The message at hand.
	payload []byte
	events  int
	schema  *connectSchema // if it has been taken off the message
	looked  bool           // images has read it
	legible bool           // and holds all of its events
}

func compileChanges(options Options, paths [][]string) (*changeLayout, func() changeReader, error) {
	layout := newChangeLayout(paths)
	newImages, err := New(eventOptions(options), imagePaths)
	return layout, func() changeReader {
		return changeReader{changeLayout: layout, images: imageReader{decoder: newImages()}}
	}, err
}

// eventOptions is the format of the change events themselves.
func eventOptions(options Options) Options {
	return Options{Registry: options.Registry, Respelled: options.Respelled, FromConnect: true}
}

func compileDebezium(options Options, paths [][]string) (func() parser, error) {
	layout, newReader, err := compileChanges(options, paths)
	if err != nil {
		return nil, err
	}
	newParser, err := compile(eventOptions(options), layout.paths)
	return func() parser { return &changeParser{changeReader: newReader(), inner: newParser()} }, err
}

func compileDebeziumFile(options Options, paths [][]string) (func() FileReader, error) {
	layout, newReader, err := compileChanges(options, paths)
	wanted := newSelection(layout.paths, options.Respelled...)
	return func() FileReader { return &changeFile{newJSONFile(wanted), newReader(), newReader} }, err
}

func (r *changeReader) begin(payload []byte, events int, schema *connectSchema) {
	r.payload, r.events, r.schema, r.looked = payload, events, schema, false
}

// translate fills row from the values at the layout's paths, which are those of the message's nth event.
func (r *changeReader) translate(ctx context.Context, n int, row, event []value.Value, memory *Memory) error {
	half, schema, enveloped := len(r.paths)/2, r.schema, event[columnOperation].IsNull()
	if enveloped {
		schema, event = attachedSchema(event[columnSchema]), event[half:]
	}
	if schema != nil {
		if err := schema.convertRow(event, r.paths[:half], memory); err != nil {
			return err
		}
	}
	code := event[columnOperation].Text()
	operation, image := value.Text(operationOf(code)), 0
	switch {
	case code == "":
		return errNoOperation
	case operation.Text() == "":
		return fmt.Errorf("a Debezium event whose op is %.20q holds no changed row", code)
	case code == "d":
		image = 1
	}
	if r.fill(row, event, operation, image, memory) {
		return nil
	}
	found, err := r.readDocuments(ctx, n, event, enveloped, image == 1, memory)
	if found {
		r.fill(row, event, operation, image, memory)
	}
	return err
}

// fill reports whether the values show that the image is a record.
func (l *changeLayout) fill(row, event []value.Value, operation value.Value, image int, memory *Memory) (isRecord bool) {
	for i := range l.columns {
		column := &l.columns[i]
		switch values := event[column.first:]; column.field {
		case "":
			row[i], isRecord = values[image], isRecord || !values[image].IsNull()
		case fieldOperation:
			row[i] = operation
		case fieldTime:
			row[i] = changeTime(event)
		case fieldBefore, fieldSource:
			row[i] = values[0]
		default:
			isRecord = isRecord || values[image].Kind() == value.KindRecord
			row[i] = wholeChange(values[image], memory, []value.Field{
				{Name: fieldOperation, Value: operation}, {Name: fieldBefore, Value: values[1]},
				{Name: fieldSource, Value: values[2]}, {Name: fieldTime, Value: changeTime(event)},
			})
		}
	}
	return isRecord
}

// readDocuments checks an event's images and, if they are MongoDB's, puts their values at the layout's paths.
func (r *changeReader) readDocuments(ctx context.Context, n int, event []value.Value, enveloped, deleted bool, memory *Memory) (
	found bool, err error,
) {
	if !r.looked {
		if r.legible, err = r.images.read(ctx, r.payload, r.events); err != nil {
			return false, err
		}
		r.looked = true
	}
	if !r.legible {
		return false, nil
	}
	documents, found, err := r.images.of(n, enveloped).documents(deleted, memory)
	for i, path := range r.paths[:len(r.paths)/2] {
		if image := slices.Index([]string{"after", "before"}, path[0]); found && image >= 0 {
			event[i] = documents[image].At(path[1:]...).Clone()
		}
	}
	return found, err
}

// changeTime is when the database made the change or, failing that, when the connector saw it.
func changeTime(event []value.Value) value.Value {
	milliseconds := func(v value.Value) int64 {
		if v.Kind() != value.KindBigint {
			return 0
		}
		return v.Bigint()
	}
	count := cmp.Or(milliseconds(event[columnSourceTime]), milliseconds(event[columnConnectorTime]))
	if t, ok := sinceEpoch(count, value.Millisecond); count != 0 && ok {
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
	changeReader
	inner   parser
	events  rows
	schemas attachedSchemas
}

func (p *changeParser) parse(ctx context.Context, payload []byte, out *rows) (firstErr error) {
	p.events.truncate(0)
	p.events.width, p.events.memory = len(p.paths), out.memory
	if schema, event := p.schemas.split(payload); event != nil && p.inner.parse(ctx, event, &p.events) == nil &&
		p.events.count == 1 && !p.events.row(0)[columnOperation].IsNull() {
		p.begin(event, 1, schema)
	} else {
		if event != nil {
			p.events.truncate(0)
		}
		firstErr = p.inner.parse(ctx, payload, &p.events)
		p.begin(payload, p.events.count, nil)
	}
	for i := range p.events.count {
		if err := p.translate(ctx, i, out.add(), p.events.row(i), out.memory); err != nil {
			out.truncate(out.count - 1)
			if errors.As(err, new(halt)) {
				return err
			}
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}

// changeFile reads a file of JSON change events.
type changeFile struct {
	*jsonFile
	changes   changeReader
	newReader func() changeReader
}

func (f *changeFile) Fork() FileReader {
	return &changeFile{f.jsonFile.Fork().(*jsonFile), f.newReader(), f.newReader}
}

func (f *changeFile) Read(ctx context.Context, b *Block) (int, error) {
	events, row := *b, make([]value.Value, len(f.changes.columns))
	events.Emit = func(offset int64, payload []byte, event []value.Value, err error) {
		if err == nil {
			f.changes.begin(payload, 1, nil)
			err = f.changes.translate(ctx, 0, row, event, b.Memory)
		}
		b.Emit(offset, payload, row, err)
	}
	return f.jsonFile.Read(ctx, &events)
}
