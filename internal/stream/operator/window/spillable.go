package window

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func (h *hopping) Additive() bool { return true }

func (h *hopping) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if h.key.Read(h.op.Keys, h.Reading(row, order)) == nil {
		visit(h.key.View())
	}
}

func (h *hopping) Deadlines(visit func(string, value.Time, bool)) {
	for _, open := range h.ends.Entries {
		end := open.At
		if h.overlaps() {
			end = h.op.EndFrom(end)
		}
		for i := range open.Item.groups.Entries {
			visit(open.Item.groups.Key(i), end, true)
		}
	}
	for _, k := range h.active {
		visit(k.key, h.nextEnd, true)
	}
}

func (s *session) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if s.partitionBy.Read(s.op.SessionKeys, s.Reading(row, order)) == nil {
		visit(s.partitionBy.View())
	}
}

func (s *session) Deadlines(visit func(string, value.Time, bool)) {
	for _, v := range s.byKey {
		visit(v.key, s.deadline(v), true)
	}
}

func (s *sliding) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if s.key.Read(s.op.Keys, s.Reading(row, order)) == nil {
		visit(s.key.View())
	}
}

func (s *sliding) Deadlines(visit func(string, value.Time, bool)) {
	for _, entry := range s.leaving.Entries {
		visit(entry.Item.key, entry.At, true)
	}
	for _, k := range s.entered {
		visit(k.key, s.instant, true)
	}
}
