package window

import (
	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// grouping is what all windows share: reading a row's group and arguments, and emitting a group's row.
type grouping struct {
	*operator.Collector
	op           *plan.Window
	accumulators *aggregate.Accumulators
	key          operator.Key
	keys         value.Decoder
	text         []byte      // a key on its way back into text
	texts        value.Arena // holds those
	scratch      aggregate.ID
	// salt tells apart the rows of sessions that share their group keys and their end.
	salt string
	// change, if set, makes each row that is emitted a change that takes effect at changeAt.
	change   func(record.RowOrder, value.Time) record.RowOrder
	changeAt value.Time
	// Where groups are cut into shards (shards.go), a shard adds to counting, and the rest adds shardCounts to its rows.
	counting, shardCounts operator.ShardCounts
}

// resultFunc gives one aggregate of a result.
type resultFunc func(*aggregate.Call) (value.Value, error)

func newGrouping(op *plan.Window, out *operator.Collector) grouping {
	p := aggregate.NewAccumulators(op.Aggregates)
	return grouping{Collector: out, op: op, accumulators: p, scratch: p.Acquire()}
}

// read sets key and prepares the arguments of staged row n, or makes a dead letter of the row and reports false.
func (g *grouping) read(values []value.Value, order *record.RowOrder, n int) bool {
	row := g.Reading(values, order)
	err := g.key.Read(g.op.Keys, row)
	if err == nil {
		err = g.accumulators.Prepare(row, n)
	}
	if err != nil {
		g.Fail(values, order, err)
	}
	return err == nil
}

func (g *grouping) newGroup() operator.Group {
	return operator.Group{Id: g.accumulators.Acquire(), Spelling: operator.AnySpelling}
}

func (g *grouping) mergeGroup(into *operator.Group, from operator.Group) {
	into.Spelling = into.Spelling.And(from.Spelling)
	g.accumulators.Merge(into.Id, from.Id)
}

func (g *grouping) saveGroup(saved operator.Group, e *state.Encoder) {
	e.Uint(saved.Spelling.Bits())
	g.accumulators.Save(saved.Id, e)
}

// loadGroup reads a key into g.key, and then its group.
func (g *grouping) loadGroup(d *state.Decoder) operator.Group {
	g.key.Load(d)
	return operator.Group{Spelling: g.key.Respelled(d.Uint()), Id: g.accumulators.Load(d)}
}

func (g *grouping) emitGroup(key string, of operator.Group, end value.Time) {
	g.emit(key, of.Spelling, end, func(a *aggregate.Call) (value.Value, error) { return a.Result(of.Id) })
}

func (g *grouping) emitPanes(k *keyPanes, end value.Time) {
	g.emit(k.key, k.spellings.after(g.op.Start(end)), end, func(a *aggregate.Call) (value.Value, error) { return k.Result(a, g.scratch) })
}

func (g *grouping) emit(key string, spelled operator.Spelling, end value.Time, result resultFunc) {
	if g.counting != nil {
		g.count(key, end, result)
		return
	}
	order := g.orderOf(key, end)
	if g.change != nil {
		order = g.change(order, g.changeAt)
	}
	if g.Context.Provisional.Active {
		g.Context.Provisional.Revisit(g.op, &order)
	}
	g.keys.Bytes = value.UnsafeBytes(key)
	for i := range g.op.Keys {
		v := g.keys.Value()
		if spelled.Texts>>i&1 == 1 {
			g.text = value.AppendKey(g.text[:0], v)
			v = g.texts.Clone(value.UnsafeText(g.text))
		} else if spelled.Floats>>i&1 == 1 && v.Kind() == value.KindBigint {
			v = value.Float(float64(v.Bigint()))
		}
		g.Put(v)
	}
	for i := range g.accumulators.Calls {
		v, err := result(&g.accumulators.Calls[i])
		if err != nil {
			g.Fail(g.Rows.Values[g.Rows.Len()*g.Rows.Width:], &order, err)
			g.Abandon()
			return
		}
		if g.shardCounts != nil {
			if more := g.shardCounts[operator.CountOf{Key: key, End: end, Call: i}]; more > 0 {
				v = value.Bigint(v.Bigint() + more)
			}
		}
		g.Put(v)
	}
	g.Finish(order)
}

func (g *grouping) orderOf(key string, end value.Time) record.RowOrder {
	partition := record.InputPartition{Partition: g.Context.Partition}
	hash := xxh3.HashString(key)
	if g.salt != "" {
		hash += 31 * xxh3.HashString(g.salt)
	}
	return record.RowOrder{Time: end, Offset: int64(hash >> 1), Partition: partition.Code()}
}

func (g *grouping) Items() int { return g.accumulators.Items() }

func (g *grouping) RowKeys() []*operator.Key { return []*operator.Key{&g.key} }

// KeptBytes counts a row's key, and its arguments to the aggregates that grow.
func (g *grouping) KeptBytes(row []value.Value, order *record.RowOrder) int {
	if !g.read(row, order, 0) {
		return 0
	}
	size := len(g.key.Bytes)
	for i := range g.accumulators.Calls {
		if a := &g.accumulators.Calls[i]; a.Growing != nil {
			size += value.Array(a.Args(0)).ContentSize()
		}
	}
	return size
}
