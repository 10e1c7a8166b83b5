package window

import (
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// members holds the rows of a window that reads another window. An aggregate such as MAX cannot give a row back, so
// when one is withdrawn its group in that pane is folded again from the others.
type members struct {
	grouping   *grouping
	window     revisable
	panes      map[value.Time]*paneMembers
	expiring   container.Timers[value.Time]
	bytes      int // of the panes' rows and groups
	encoded    value.Encoder
	sessionKey operator.Key
}

// paneMembers keeps its rows as they came, which is cheap, until one is changed. Each is then folded into a group of its own.
type paneMembers struct {
	rows   [][]byte // a piece for each batch, since growing one array would copy it again and again
	groups map[groupName]*[]member
}

type groupName struct{ session, key string }

type member struct {
	order record.RowOrder
	group operator.Group
}

// What a member and a list of them take, with the spare room of their slice and map.
const memberBytes, memberListBytes = 80, 112

// identity is what a retraction shares with the row that it withdraws. A new revision may have moved its key to another task.
func identity(order record.RowOrder) record.RowOrder {
	order = order.Plain()
	order.Partition = 0
	return order
}

func newMembers(g *grouping, window revisable) *members {
	return &members{grouping: g, window: window, panes: map[value.Time]*paneMembers{}}
}

// paneAt finds or adds the pane that holds t. It is nil in a gap between windows.
func (m *members) paneAt(t value.Time) *paneMembers {
	pane, firstResult, ok := m.window.paneOf(t)
	if ok && m.panes[pane] == nil {
		m.panes[pane] = &paneMembers{}
		m.expiring.Add(firstResult, pane)
	}
	if !ok {
		return nil
	}
	return m.panes[pane]
}

// note copies rows that have come in time.
func (m *members) note(rows *record.Batch) {
	for i := 0; i < rows.Len(); {
		at := rows.Orders[i].Time
		for m.encoded.Bytes = m.encoded.Bytes[:0]; i < rows.Len() && rows.Orders[i].Time == at; i++ {
			rows.Orders[i].Save(&m.encoded)
			m.encoded.Row(rows.Row(i))
		}
		if pane := m.paneAt(at); pane != nil {
			piece := slices.Clone(m.encoded.Bytes)
			pane.rows, m.bytes = append(pane.rows, piece), m.bytes+cap(piece)
		}
	}
}

func (m *members) dropRows(pane *paneMembers) {
	for _, piece := range pane.rows {
		m.bytes -= cap(piece)
	}
	pane.rows = nil
}

// foldRows hands visit a new group for each of a pane's copied rows.
func (m *members) foldRows(pane *paneMembers, visit func(*lateRow)) {
	var row lateRow
	var d value.Decoder
	for _, d.Bytes = range pane.rows {
		for len(d.Bytes) > 0 {
			// One that fails was a dead letter when it came, and a retraction makes none.
			row.order = record.LoadRowOrder(&d)
			quiet, ok := row.order.RetractedAt(row.order.Time), false
			if row.edit, ok = m.grouping.editOf(d.Row(), &quiet, &m.sessionKey); ok {
				visit(&row)
			}
		}
	}
}

func (m *members) listOf(e *edit) *[]member {
	pane := m.paneAt(e.time)
	list := pane.groups[groupName{e.session, e.key}]
	if list == nil {
		if list = new([]member); pane.groups == nil {
			pane.groups = map[groupName]*[]member{}
		}
		pane.groups[groupName{strings.Clone(e.session), strings.Clone(e.key)}] = list
		m.bytes += memberListBytes + len(e.session) + len(e.key)
	}
	return list
}

// add takes over the row's group.
func (m *members) add(row *lateRow) {
	list := m.listOf(&row.edit)
	*list, m.bytes = append(*list, member{row.order, row.group}), m.bytes+memberBytes
}

// change takes over additions and retractions, and gives an edit that replaces each group that they touch.
func (m *members) change(rows []lateRow) (edits []edit) {
	g := m.grouping
	var lists []*[]member
	latest := map[*[]member]map[record.RowOrder]*lateRow{}
	for i := range rows {
		row := &rows[i]
		pane := m.paneAt(row.time)
		m.foldRows(pane, m.add)
		m.dropRows(pane)
		list := m.listOf(&row.edit)
		if latest[list] == nil {
			latest[list], lists = map[record.RowOrder]*lateRow{}, append(lists, list)
			edits = append(edits, edit{time: row.time, session: row.session, key: row.key, group: g.newGroup(), replaces: true})
		}
		if earlier := latest[list][identity(row.order)]; earlier != nil {
			g.accumulators.Release(earlier.group.Id)
		}
		latest[list][identity(row.order)] = row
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
		changed := latest[identity(each.order)] != nil
		if changed {
			m.grouping.accumulators.Release(each.group.Id)
		}
		return changed
	})
	for _, row := range latest {
		if row.order.IsRetraction() {
			m.grouping.accumulators.Release(row.group.Id)
		} else {
			*list = append(*list, member{row.order.Plain(), row.group})
		}
	}
	m.bytes += (len(*list) - before) * memberBytes
}

func (m *members) forget(floor value.Time) {
	for m.expiring.Next() < floor {
		pane := m.expiring.Pop()
		for name, list := range m.panes[pane].groups {
			for _, each := range *list {
				m.grouping.accumulators.Release(each.group.Id)
			}
			m.bytes -= memberListBytes + len(name.session) + len(name.key) + len(*list)*memberBytes
		}
		m.dropRows(m.panes[pane])
		delete(m.panes, pane)
	}
}

func (m *members) each(visit func(*lateRow)) {
	var row lateRow
	for _, pane := range m.panes {
		m.foldRows(pane, func(folded *lateRow) {
			visit(folded)
			m.grouping.accumulators.Release(folded.group.Id)
		})
		for name, list := range pane.groups {
			for _, each := range *list {
				row = lateRow{edit{session: name.session, key: name.key, group: each.group}, each.order}
				visit(&row)
			}
		}
	}
}

func (m *members) size() int {
	size := m.bytes + container.SliceBytes(m.encoded.Bytes) + container.MapBytes(m.panes, cap(m.expiring.Entries))
	for _, pane := range m.panes {
		size += container.ObjectBytes(pane) + container.SliceBytes(pane.rows)
	}
	return size
}
