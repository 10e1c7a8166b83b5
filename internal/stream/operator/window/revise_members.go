package window

import (
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// members holds the rows of a window that reads another window, each folded into a group of its own. An aggregate such
// as MAX cannot give a row back, so when one is withdrawn its group in that pane is folded again from the others.
type members struct {
	grouping *grouping
	panes    map[value.Time]paneMembers
	expiring container.Timers[value.Time]
	bytes    int
}

type paneMembers map[groupName]*[]member

type groupName struct{ session, key string }

// member is known by its order, which a retraction shares.
type member struct {
	order record.RowOrder
	group operator.Group
}

// What a member and a list of them take, with the spare room of their slice and map.
const memberBytes, memberListBytes = 80, 112

func newMembers(g *grouping) *members {
	return &members{grouping: g, panes: map[value.Time]paneMembers{}}
}

func (m *members) listOf(pane, firstResult value.Time, e *edit) *[]member {
	groups := m.panes[pane]
	if groups == nil {
		groups = paneMembers{}
		m.panes[pane] = groups
		m.expiring.Add(firstResult, pane)
	}
	list := groups[groupName{e.session, e.key}]
	if list == nil {
		list = new([]member)
		groups[groupName{strings.Clone(e.session), strings.Clone(e.key)}] = list
		m.bytes += memberListBytes + len(e.session) + len(e.key)
	}
	return list
}

// add takes over the edit's group.
func (m *members) add(pane, firstResult value.Time, e *edit, order record.RowOrder) {
	list := m.listOf(pane, firstResult, e)
	*list, m.bytes = append(*list, member{order, e.group}), m.bytes+memberBytes
}

// change takes over additions and retractions, and gives an edit that replaces each group that they touch.
func (m *members) change(rows []lateRow, paneOf func(value.Time) (pane, firstResult value.Time, ok bool)) (edits []edit) {
	g := m.grouping
	var lists []*[]member
	latest := map[*[]member]map[record.RowOrder]*lateRow{}
	for i := range rows {
		row := &rows[i]
		pane, firstResult, _ := paneOf(row.time)
		list := m.listOf(pane, firstResult, &row.edit)
		if latest[list] == nil {
			latest[list], lists = map[record.RowOrder]*lateRow{}, append(lists, list)
			edits = append(edits, edit{time: row.time, session: row.session, key: row.key, group: g.newGroup(), replaces: true})
		}
		if earlier := latest[list][row.order.Plain()]; earlier != nil {
			g.accumulators.Release(earlier.group.Id)
		}
		latest[list][row.order.Plain()] = row
	}
	for i, list := range lists {
		m.replace(list, latest[list])
		for _, each := range *list {
			g.mergeGroup(&edits[i].group, each.group)
		}
		edits[i].removes = len(*list) == 0
	}
	return edits
}

func (m *members) replace(list *[]member, latest map[record.RowOrder]*lateRow) {
	before := len(*list)
	*list = slices.DeleteFunc(*list, func(each member) bool {
		changed := latest[each.order] != nil
		if changed {
			m.grouping.accumulators.Release(each.group.Id)
		}
		return changed
	})
	for order, row := range latest {
		if row.order.IsRetraction() {
			m.grouping.accumulators.Release(row.group.Id)
		} else {
			*list = append(*list, member{order, row.group})
		}
	}
	m.bytes += (len(*list) - before) * memberBytes
}

func (m *members) forget(floor value.Time) {
	for m.expiring.Next() < floor {
		pane := m.expiring.Pop()
		for name, list := range m.panes[pane] {
			for _, each := range *list {
				m.grouping.accumulators.Release(each.group.Id)
			}
			m.bytes -= memberListBytes + len(name.session) + len(name.key) + len(*list)*memberBytes
		}
		delete(m.panes, pane)
	}
}

func (m *members) each(visit func(*lateRow)) {
	var row lateRow
	for _, groups := range m.panes {
		for name, list := range groups {
			for _, each := range *list {
				row = lateRow{edit{session: name.session, key: name.key, group: each.group}, each.order}
				visit(&row)
			}
		}
	}
}

func (m *members) size() int { return m.bytes + container.MapBytes(m.panes, cap(m.expiring.Entries)) }
