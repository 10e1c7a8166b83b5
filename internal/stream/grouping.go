package stream

import (
	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// grouping is what all windows share: reading a row's group and arguments, and giving a group's row.
type grouping struct {
	*outlet
	op      *plan.Window
	pool    *pool
	key     rowKey
	keys    value.Decoder
	text    []byte      // a key on its way back into text
	texts   value.Arena // holds those
	scratch cell
	// salt tells apart the rows of sessions that share their group keys and their end.
	salt string
}

// group is one key's state within a slice or session.
type group struct {
	cell     cell
	spelling spelling
}

func newGrouping(op *plan.Window, out *outlet) grouping {
	p := newPool(op.Aggregates)
	return grouping{outlet: out, op: op, pool: p, scratch: p.acquire()}
}

// read sets key and prepares the pool for staged row n, or sets the row aside and reports false.
func (g *grouping) read(values []value.Value, order *record.RowOrder, n int) bool {
	row := g.reading(values, order)
	err := g.key.read(g.op.Keys, row)
	if err == nil {
		err = g.pool.prepare(row, n)
	}
	if err != nil {
		g.fail(values, order, err)
	}
	return err == nil
}

func (g *grouping) newGroup() group { return group{cell: g.pool.acquire(), spelling: anySpelling} }

func (g *grouping) mergeGroup(into *group, from group) {
	into.spelling = into.spelling.and(from.spelling)
	g.pool.merge(into.cell, from.cell)
}

func (g *grouping) saveGroup(saved group, e *state.Encoder) {
	e.Uint(saved.spelling.bits())
	g.pool.save(saved.cell, e)
}

// loadGroup reads a key into g.key, and then its group.
func (g *grouping) loadGroup(d *state.Decoder) group {
	g.key.load(d)
	return group{spelling: g.key.respelled(d.Uint()), cell: g.pool.load(d)}
}

func (g *grouping) giveGroup(key string, state group, end value.Time) {
	g.give(key, state.spelling, end, func(a *pooled) (value.Value, error) { return a.Result(state.cell) })
}

func (g *grouping) giveSpan(k *keySpan, end value.Time) {
	g.give(k.key, k.spellings.after(end-g.op.Size), end, func(a *pooled) (value.Value, error) { return k.result(a, g.scratch) })
}

func (g *grouping) give(key string, spelled spelling, end value.Time, result func(*pooled) (value.Value, error)) {
	order := g.orderOf(key, end)
	if g.engine.draft.active {
		g.engine.draft.revisit(g.op, &order)
	}
	g.keys.Bytes = value.UnsafeBytes(key)
	for i := range g.op.Keys {
		v := g.keys.Value()
		if spelled.texts>>i&1 == 1 {
			g.text = value.AppendKey(g.text[:0], v)
			v = g.texts.Clone(value.UnsafeText(g.text))
		} else if spelled.floats>>i&1 == 1 && v.Kind() == value.KindBigint {
			v = value.Float(float64(v.Bigint()))
		}
		g.put(v)
	}
	for i := range g.pool.aggregates {
		v, err := result(&g.pool.aggregates[i])
		if err != nil {
			g.fail(g.rows.Values[g.rows.Len()*g.rows.Width:], &order, err)
			g.abandon()
			return
		}
		g.put(v)
	}
	g.finish(order)
}

func (g *grouping) orderOf(key string, end value.Time) record.RowOrder {
	partition := record.InputPartition{Partition: g.engine.config.Partition}
	hash := xxh3.HashString(key)
	if g.salt != "" {
		hash += 31 * xxh3.HashString(g.salt)
	}
	return record.RowOrder{Time: end, Offset: int64(hash >> 1), Partition: partition.Code()}
}
