package window

import (
	"math"
	"math/bits"
	"strings"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// closedSlice is a slice that is kept in case a late row comes for it. Most get none, so its groups are packed into
// bytes, which are small and cost the garbage collector nothing, and are indexed only when the first is looked up.
type closedSlice struct {
	end    value.Time
	packed []byte // for each group its key, its spelling, and a blob for each aggregate
	count  int
	index  []uint32 // open addressing: where a group starts in packed, plus 1
	// edited holds the groups that have changed since, in place of their packed forms.
	edited map[string]operator.Group
}

// removed stands in edited for a group that has lost all its rows.
const removed = -1

// packer converts between groups and their packed form.
type packer struct {
	*grouping
	all, one value.Encoder
	from     value.Decoder
}

// pack copies a group to the end of a slice's bytes.
func (p *packer) pack(c *closedSlice, key string, group operator.Group) {
	if len(c.packed) >= math.MaxUint32 { // past what the index can point to
		p.editClosed(c, &edit{key: key, group: group, replaces: true})
		return
	}
	p.all.Bytes = c.packed
	p.all.Text(key)
	p.all.Uint(group.Spelling.Bits())
	for i := range p.accumulators.Calls {
		p.one.Bytes = p.one.Bytes[:0]
		p.accumulators.Calls[i].Save(group.Id, &p.one)
		p.all.Blob(p.one.Bytes)
	}
	c.packed, p.all.Bytes = p.all.Bytes, nil
	c.count++
}

// nextKey reads the key of the group that p.from is at.
func (p *packer) nextKey() string { return value.UnsafeText(p.from.Blob()).Text() }

// skipGroup reads past the rest of it.
func (p *packer) skipGroup() {
	p.from.Uint()
	for range p.accumulators.Calls {
		p.from.Blob()
	}
}

func (p *packer) buildIndex(c *closedSlice) {
	c.index = make([]uint32, 1<<bits.Len(uint(c.count+c.count/2)))
	mask := uint32(len(c.index) - 1)
	for p.from.Bytes = c.packed; len(p.from.Bytes) > 0; p.skipGroup() {
		start := len(c.packed) - len(p.from.Bytes)
		slot := operator.HashKey(p.nextKey()) & mask
		for c.index[slot] != 0 {
			slot = (slot + 1) & mask
		}
		c.index[slot] = uint32(start) + 1
	}
}

// unpack gives a copy of a key's group, which the caller then owns, or reports false.
func (p *packer) unpack(c *closedSlice, key string) (operator.Group, bool) {
	if edited, found := c.edited[key]; found && edited.Id == removed {
		return edited, false
	} else if found {
		group := p.newGroup()
		p.mergeGroup(&group, edited)
		return group, true
	}
	if c.index == nil {
		p.buildIndex(c)
	}
	mask := uint32(len(c.index) - 1)
	for slot := operator.HashKey(key) & mask; c.index[slot] != 0; slot = (slot + 1) & mask {
		if p.from.Bytes = c.packed[c.index[slot]-1:]; p.nextKey() != key {
			continue
		}
		group := operator.Group{Spelling: operator.SpellingOf(p.from.Uint()), Id: p.accumulators.Acquire()}
		for i := range p.accumulators.Calls {
			p.accumulators.Calls[i].Load(group.Id, &value.Decoder{Bytes: p.from.Blob()})
		}
		return group, true
	}
	return operator.Group{}, false
}

func (p *packer) editClosed(c *closedSlice, e *edit) {
	group, found := c.edited[e.key]
	if found = found && group.Id != removed; found && e.replaces {
		p.accumulators.Release(group.Id)
		found = false
	} else if !found && !e.replaces {
		group, found = p.unpack(c, e.key)
	}
	if e.removes {
		group.Id = removed
	} else {
		if !found {
			group = p.newGroup()
		}
		p.mergeGroup(&group, e.group)
	}
	if c.edited == nil {
		c.edited = map[string]operator.Group{}
	}
	c.edited[strings.Clone(e.key)] = group
}

func (p *packer) release(c *closedSlice) {
	for _, group := range c.edited {
		if group.Id != removed {
			p.accumulators.Release(group.Id)
		}
	}
}

// save lists the groups as an open slice does.
func (p *packer) save(c *closedSlice, w state.Writer) {
	for p.from.Bytes = c.packed; len(p.from.Bytes) > 0; {
		key := p.nextKey()
		if _, edited := c.edited[key]; edited {
			p.skipGroup()
			continue
		}
		e := w.Item(key)
		e.Text(key)
		e.Uint(p.from.Uint())
		for i := range p.accumulators.Calls {
			e.Part(i).Bytes = append(e.Part(i).Bytes, p.from.Blob()...)
		}
	}
	for key, group := range c.edited {
		if group.Id != removed {
			e := w.Item(key)
			e.Text(key)
			p.saveGroup(group, e)
		}
	}
}

func (c *closedSlice) size() int {
	size := container.ObjectBytes(c) + container.SliceBytes(c.packed) + container.SliceBytes(c.index)
	if c.edited != nil {
		const usualKey = 16
		size += container.MapBytes(c.edited, 0) + usualKey*len(c.edited)
	}
	return size
}
