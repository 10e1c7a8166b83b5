package format

import (
	"unsafe"

	"tidemark/internal/value"
)

// Memory holds the unescaped text, records and arrays of one batch, and charges what is built to a budget.
// The zero Memory is ready to use, and has no budget.
type Memory struct {
	arena  value.Arena
	Budget *Budget // nil for no limit
}

// Reset lets the memory be used again. Values made from it may no longer be read.
func (m *Memory) Reset() { m.arena.Reset() }

// Gather is Arena.Gather, for the rows of a batch once they are all decoded.
func (m *Memory) Gather(values []value.Value) { m.arena.Gather(values) }

// Bytes gives n zero bytes.
func (m *Memory) Bytes(n int) []byte {
	m.Budget.Spend(n)
	return m.arena.Bytes(n)
}

// Values gives n NULLs.
func (m *Memory) Values(n int) []value.Value {
	m.Budget.Spend(n * int(unsafe.Sizeof(value.Null)))
	return m.arena.Values(n)
}

// Fields gives n empty fields.
func (m *Memory) Fields(n int) []value.Field {
	m.Budget.Spend(n * int(unsafe.Sizeof(value.Field{})))
	return m.arena.Fields(n)
}

// CopyValues copies a list of values, but not what they point to.
func (m *Memory) CopyValues(values []value.Value) []value.Value {
	return append(m.Values(len(values))[:0], values...)
}

// CopyFields copies a list of fields, but not what they point to.
func (m *Memory) CopyFields(fields []value.Field) []value.Field {
	return append(m.Fields(len(fields))[:0], fields...)
}
