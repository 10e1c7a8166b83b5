package spill

import (
	"cmp"
	"slices"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
)

// places maps ids to positions. Ids are hashes already, which makes it several times quicker than a map.
type places struct {
	slots []place // a power of two, and at most half full
	count int
}

type place struct {
	id    uint64
	after int // the position plus 1, or 0 in an empty slot
}

func (p *places) slot(id uint64) *place {
	for i := id; ; i++ {
		if slot := &p.slots[i&uint64(len(p.slots)-1)]; slot.after == 0 || slot.id == id {
			return slot
		}
	}
}

func (p *places) get(id uint64) (at int, found bool) {
	if p.count == 0 {
		return 0, false
	}
	after := p.slot(id).after
	return after - 1, after > 0
}

func (p *places) put(id uint64, at int) {
	if old := p.slots; 2*p.count >= len(old) {
		p.slots = make([]place, max(2*len(old), 16))
		for _, kept := range old {
			if kept.after > 0 {
				*p.slot(kept.id) = kept
			}
		}
	}
	slot := p.slot(id)
	if slot.after == 0 {
		p.count++
	}
	*slot = place{id, at + 1}
}

// reset keeps the memory unless little of it was used.
func (p *places) reset() {
	if p.count == 0 {
		return
	}
	if len(p.slots) > 16*p.count {
		p.slots = nil
	}
	p.count = 0
	clear(p.slots)
}

// bytes counts what the ids need, and not what reset has kept.
func (p *places) bytes() int { return min(container.SliceBytes(p.slots), 4*16*p.count) }

// byGroup gives the places of each key group, in order of id.
func (p *places) byGroup() (lists [state.KeyGroups][]place) {
	room := p.count / state.KeyGroups * 9 / 8
	all := make([]place, room*state.KeyGroups)
	for group := range lists {
		lists[group] = all[group*room:][:0:room]
	}
	for _, slot := range p.slots {
		if slot.after > 0 {
			lists[groupOf(slot.id)] = append(lists[groupOf(slot.id)], slot)
		}
	}
	for _, list := range lists {
		slices.SortFunc(list, func(a, b place) int { return cmp.Compare(a.id, b.id) })
	}
	return lists
}
