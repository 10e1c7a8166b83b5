package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// Schema says how a table's records become rows.
type Schema struct {
	// Paths are what to decode of a record: the table's columns, its key, its time, and then _op and _ts.
	Paths [][]string

	table    *plan.Table
	declared []*plan.Declared // for each of the columns and keys, or nil
	strict   bool
	changes  bool // the records are Debezium's, so they have _op and _ts, and come in the database's order
}

// NewSchema describes a reference of a plan that is a table, whose records are in the named format.
func NewSchema(p *plan.Plan, reference *plan.Reference, formatName string) *Schema {
	s := &Schema{table: reference.Table, changes: formatName == "debezium"}
	s.Paths = slices.Concat(s.table.Columns, s.table.Key)
	for _, path := range s.Paths {
		var declared *plan.Declared
		if len(path) == 1 {
			if i := nocase.IndexBy(reference.Declared, path[0], func(d plan.Declared) string { return d.Name }); i >= 0 {
				declared = &reference.Declared[i]
			}
		}
		s.declared = append(s.declared, declared)
	}
	if s.table.Time != nil {
		s.Paths = append(s.Paths, s.table.Time)
	}
	if s.changes {
		s.Paths = append(s.Paths, operationPath, changeTimePath)
	}
	for _, op := range p.Operators {
		if join, ok := op.(*plan.ReferenceJoin); ok && join.Reference == reference {
			s.strict = join.Strict
		}
	}
	return s
}

var operationPath, changeTimePath = []string{"_op"}, []string{"_ts"}

// change is a decoded record, and where it came from.
type change struct {
	values          []value.Value // at the schema's Paths
	operation, time value.Value   // _op and _ts
	stamp           value.Time    // the record's, or record.NoStamp
	partition       int32
	mayLackEarlier  bool
}

func (c *change) deletes() bool { return c.operation.Text() == "delete" }

// writer applies records to a copy of the table.
type writer struct {
	*Schema
	*versions
	key     operator.Key
	encoder value.Encoder
}

var errNoKey = errors.New("it has no key")

// apply adds a row or a deletion, and gives its key.
func (w *writer) apply(c *change) (key string, err error) {
	for i, declared := range w.declared {
		if declared != nil && (i >= len(w.table.Columns) || !c.deletes()) {
			if c.values[i], err = operator.CastColumn(c.values[i], declared); err != nil {
				return "", err
			}
		}
	}
	w.key.Reset()
	w.key.Strict = w.strict
	for i, path := range w.table.Key {
		if w.key.Add(1<<i, c.values[len(w.table.Columns)+i]); w.key.HasNull {
			return "", fmt.Errorf("%w: the field %s is missing or null", errNoKey, strings.Join(path, "."))
		}
	}
	v := version{partition: c.partition, mayLackEarlier: c.mayLackEarlier && c.operation.Text() != "create"}
	if v.from, err = w.timeOf(c); err != nil {
		return "", err
	}
	if w.encoder.Bytes = append(w.encoder.Bytes[:0], w.key.Bytes...); !c.deletes() {
		w.encoder.Row(c.values[:len(w.table.Columns)])
	}
	both := string(w.encoder.Bytes) // side by side, which saves a lookup a cache miss
	key, v.row = both[:len(w.key.Bytes)], both[len(w.key.Bytes):]
	if w.changes {
		// A snapshot's rows can be dated later than the changes that follow them.
		if newest, found := w.newest(key); found && newest.partition == v.partition {
			v.from = max(v.from, newest.from)
		}
	}
	w.add(key, v)
	return key, nil
}

// timeOf gives the time from which a change holds.
func (w *writer) timeOf(c *change) (value.Time, error) {
	if w.table.Time == nil {
		return c.stamp, nil
	}
	field := c.values[len(w.declared)]
	// The fields of a deleted row tell when it was last changed, not when it was deleted.
	if c.deletes() && !c.time.IsNull() {
		field = c.time
	} else if c.deletes() && c.stamp != record.NoStamp {
		return c.stamp, nil
	}
	t, ok := instant(field)
	if !ok {
		return 0, fmt.Errorf("its time, the field %s, is %.60s and not a datetime", strings.Join(w.table.Time, "."), field)
	}
	return t, nil
}

// instant reads a datetime, its text, or a count since 1970 in the unit that puts it between 1973 and 5138.
func instant(v value.Value) (value.Time, bool) {
	if spelled, ok := value.KeyOfText(v.Text()); ok {
		v = spelled
	}
	switch v.Kind() {
	case value.KindDatetime:
		return v.Datetime(), true
	case value.KindBigint:
		unit := value.Microsecond
		switch count := v.Bigint(); {
		case count != 0 && count < 1e8: // such as 20260131, or a count of days
			return 0, false
		case count < 1e11:
			unit = value.Second
		case count < 1e14:
			unit = value.Millisecond
		}
		t, ok := format.SinceEpoch(v.Bigint(), unit)
		return t.Datetime(), ok
	default:
		return value.ParseTime(v.Text())
	}
}

// FromRecords makes a table that never changes from the records of a file, in the order of a topic. A record's
// EventEnqueuedUtcTime, or else its _ts, stands for its timestamp, and an _op of "delete" makes it a tombstone.
func FromRecords(schema *Schema, records []value.Value) (*Shared, error) {
	w := writer{Schema: schema, versions: newVersions()}
	c := change{values: make([]value.Value, len(schema.Paths))}
	for n, rec := range records {
		for i, path := range schema.Paths {
			c.values[i] = rec.At(path...)
		}
		c.operation, c.time, c.stamp = rec.At(operationPath...), rec.At(changeTimePath...), record.NoStamp
		for _, field := range [...]value.Value{c.time, rec.At("EventEnqueuedUtcTime")} {
			if stamp, ok := instant(field); ok {
				c.stamp = stamp
			}
		}
		if _, err := w.apply(&c); err != nil {
			return nil, fmt.Errorf("row %d: %w", n+1, err)
		}
	}
	return &Shared{readers: map[*Reader]bool{}, replica: &replica{writer: w, stop: func() {}}}, nil
}
