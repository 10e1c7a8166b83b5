package redis

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/invariants"
	"tidemark/internal/nocase"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// The fields that we add to a document.
const (
	stampField = "_stamp"
	finalField = "_final"
)

const (
	// maxColumns keeps a row's arguments within the stack of Redis's Lua, and of miniredis's.
	maxColumns = 1000
	// maxRowBytes is far below the 512 MB at which Redis would drop the connection on every attempt.
	maxRowBytes = 64 << 20
)

// columns picks named columns out of rows, in any letter case.
type columns struct {
	role      string // what the job file calls them, for messages
	names     []string
	positions []int // in the results at hand; -1 for a column that they lack
}

func (c *columns) bind(results *record.Results) {
	c.positions = c.positions[:0]
	for _, name := range c.names {
		position := slices.Index(results.Names, name)
		if position < 0 {
			position = nocase.Index(results.Names, name)
		}
		c.positions = append(c.positions, position)
	}
}

func (c *columns) includes(name string) bool {
	return nocase.Contains(c.names, name)
}

// at gives the nth of the columns in a row.
func (c *columns) at(results *record.Results, row, n int) value.Value {
	values := results.Rows.Row(row)
	if results.Names == nil {
		return values[0].At(c.names[n])
	}
	if c.positions[n] < 0 {
		return value.Null
	}
	return values[c.positions[n]]
}

// appendJoined adds the columns joined by colons, escaped so that different values never give the same text.
func (c *columns) appendJoined(dst []byte, results *record.Results, row int) ([]byte, error) {
	for n, name := range c.names {
		v, start := c.at(results, row, n), len(dst)
		if kind := v.Kind(); kind == value.KindNull || kind == value.KindRecord || kind == value.KindArray {
			return dst, c.misfit(name, v)
		}
		if dst = value.AppendKey(dst, v); n < len(c.names)-1 {
			dst = append(sink.EscapeFrom(dst, start), ':')
		}
	}
	return dst, nil
}

func (c *columns) misfit(name string, v value.Value) error {
	if v.IsNull() {
		return fmt.Errorf("the %s column %s is null or missing", c.role, name)
	}
	return fmt.Errorf("the %s column %s cannot be of type %s", c.role, name, v.Kind())
}

// keyMaker makes an output's keys.
type keyMaker struct {
	prefix string
	id     columns
}

func newKeyMaker(prefix string, id []string) keyMaker {
	if len(id) > 0 {
		prefix += ":"
	}
	return keyMaker{prefix: prefix, id: columns{role: "id", names: id}}
}

func (k *keyMaker) appendKey(dst []byte, results *record.Results, row int) ([]byte, error) {
	return k.id.appendJoined(append(dst, k.prefix...), results, row)
}

// checkNames refuses columns that cannot be a document's fields.
func checkNames(fields []value.Field) error {
	for _, field := range fields {
		if name := field.Name; name == finalField || name == stampField || strings.HasPrefix(name, stampField+":") {
			return fmt.Errorf("the column %s clashes with a field that Tidemark adds; rename it with AS", name)
		}
	}
	return nil
}

// checkWidth refuses more columns than one command can take.
func checkWidth(fields []value.Field) error {
	if len(fields) > maxColumns {
		return fmt.Errorf("the row has %d columns, and the limit is %d; use type json", len(fields), maxColumns)
	}
	return nil
}

// checkSize refuses a row whose arguments are too large.
func checkSize(args []string) error {
	if size := sizeOf(args); size > maxRowBytes {
		return fmt.Errorf("the row takes %d bytes, and the limit is %d MiB", size, maxRowBytes>>20)
	}
	return nil
}

func sizeOf(args []string) (size int) {
	for _, arg := range args {
		size += len(arg)
	}
	return size
}

// texts makes strings out of one buffer. They last until it is reset.
type texts struct{ bytes []byte }

func (t *texts) reset() {
	invariants.Spoil(t.bytes, invariants.JunkByte)
	t.bytes = t.bytes[:0]
}

// keep takes the result of appending to t.bytes, and gives what was added.
func (t *texts) keep(extended []byte) string {
	added := extended[len(t.bytes):]
	t.bytes = extended
	return value.UnsafeText(added).Text()
}

func (t *texts) join(parts ...string) string {
	extended := t.bytes
	for _, part := range parts {
		extended = append(extended, part...)
	}
	return t.keep(extended)
}

func (t *texts) plain(v value.Value) string {
	if v.Kind() == value.KindText {
		return v.Text()
	}
	return t.keep(value.AppendPlain(t.bytes, v))
}

func (t *texts) json(fields []value.Field) string {
	return t.keep(value.AppendJSON(t.bytes, value.Record(fields)))
}
