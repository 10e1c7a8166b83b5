package debezium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/connect"
	"tidemark/internal/format/json"
	"tidemark/internal/format/registry"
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
	payload     []byte
	events      int
	schema      *connect.Schema // if it has been taken off the message
	imagesRead  bool            // images has decoded it
	imagesWhole bool            // images could decode every event in it
}

func compileChanges(options format.Options, paths [][]string) (*changeLayout, func() changeReader, error) {
	layout := newChangeLayout(paths)
	newImages, err := format.NewDecoders(compileEvents, nil, eventOptions(options), imagePaths)
	return layout, func() changeReader {
		return changeReader{changeLayout: layout, images: imageReader{decoder: newImages()}}
	}, err
}

// eventOptions is the format of the change events themselves.
func eventOptions(options format.Options) format.Options {
	return format.Options{Registry: options.Registry, Respelled: options.Respelled, FromConnect: true}
}

// compileEvents reads the change events themselves, which are JSON unless they come through a schema registry.
func compileEvents(options format.Options, paths [][]string) (func() format.Parser, error) {
	if options.Registry != nil {
		return registry.Compile(options, paths)
	}
	return json.Compile(options, paths)
}

// Compile is the format.Compiler for messages.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	layout, newReader, err := compileChanges(options, paths)
	if err != nil {
		return nil, err
	}
	newParser, err := compileEvents(eventOptions(options), layout.paths)
	return func() format.Parser { return &changeParser{changeReader: newReader(), inner: newParser()} }, err
}

// CompileFile is the format.FileCompiler for files of JSON change events.
func CompileFile(options format.Options, paths [][]string) (func() format.FileReader, error) {
	layout, newReader, err := compileChanges(options, paths)
	wanted := format.NewSelection(layout.paths, options.Respelled...)
	return func() format.FileReader { return &changeFile{json.NewFile(wanted), newReader(), newReader} }, err
}

func (r *changeReader) begin(payload []byte, events int, schema *connect.Schema) {
	r.payload, r.events, r.schema, r.imagesRead = payload, events, schema, false
}

// translate fills row from the values at the layout's paths, which are those of the message's nth event.
func (r *changeReader) translate(ctx context.Context, n int, row, event []value.Value, memory *format.Memory) error {
	half, schema, enveloped := len(r.paths)/2, r.schema, event[columnOperation].IsNull()
	if enveloped {
		schema, event = connect.AttachedSchema(event[columnSchema]), event[half:]
	}
	if schema != nil {
		if err := schema.ConvertRow(event, r.paths[:half], memory); err != nil {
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
func (l *changeLayout) fill(row, event []value.Value, operation value.Value, image int, memory *format.Memory) (isRecord bool) {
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
func (r *changeReader) readDocuments(ctx context.Context, n int, event []value.Value, enveloped, deleted bool, memory *format.Memory) (
	found bool, err error,
) {
	if !r.imagesRead {
		if r.imagesWhole, err = r.images.read(ctx, r.payload, r.events); err != nil {
			return false, err
		}
		r.imagesRead = true
	}
	if !r.imagesWhole {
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
	if t, ok := format.SinceEpoch(count, value.Millisecond); count != 0 && ok {
		return t
	}
	return value.Null
}

func wholeChange(image value.Value, memory *format.Memory, added []value.Field) value.Value {
	fields := memory.Fields(len(image.Fields()) + len(added))[:0]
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
	inner   format.Parser
	events  format.Rows
	schemas attachedSchemas
}

// Parse implements format.Parser.
func (p *changeParser) Parse(ctx context.Context, payload []byte, out *format.Rows) (firstErr error) {
	p.events.Truncate(0)
	p.events.Width, p.events.Memory = len(p.paths), out.Memory
	if schema, event := p.schemas.split(payload); event != nil && p.inner.Parse(ctx, event, &p.events) == nil &&
		p.events.Count == 1 && !p.events.Row(0)[columnOperation].IsNull() {
		p.begin(event, 1, schema)
	} else {
		if event != nil {
			p.events.Truncate(0)
		}
		firstErr = p.inner.Parse(ctx, payload, &p.events)
		p.begin(payload, p.events.Count, nil)
	}
	for i := range p.events.Count {
		if err := p.translate(ctx, i, out.Add(), p.events.Row(i), out.Memory); err != nil {
			out.Truncate(out.Count - 1)
			if errors.As(err, new(format.FatalError)) {
				return err
			}
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}

// changeFile reads a file of JSON change events.
type changeFile struct {
	*json.File
	changes   changeReader
	newReader func() changeReader
}

// Fork implements format.Splitter.
func (f *changeFile) Fork() format.FileReader {
	return &changeFile{f.File.Fork().(*json.File), f.newReader(), f.newReader}
}

// Read implements format.FileReader.
func (f *changeFile) Read(ctx context.Context, b *format.Block) (int, error) {
	events, row := *b, make([]value.Value, len(f.changes.columns))
	events.Emit = func(offset int64, payload []byte, event []value.Value, err error) {
		if err == nil {
			f.changes.begin(payload, 1, nil)
			err = f.changes.translate(ctx, 0, row, event, b.Memory)
		}
		b.Emit(offset, payload, row, err)
	}
	return f.File.Read(ctx, &events)
}
