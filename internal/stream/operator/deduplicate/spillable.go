package deduplicate

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func (u *deduplicate) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if u.key.Read(u.op.Keys, u.Reading(row, order)) == nil {
		visit(u.key.View())
	}
}

func (u *deduplicate) Deadlines(visit func(string, value.Time, bool)) {
	for _, entry := range u.kept.All() {
		visit(entry.Item, min(entry.At+u.op.Within, value.Never), false)
	}
}

func (u *deduplicate) Empty() {
	clear(u.seen)
	u.kept.Empty()
	u.keyBytes = 0
}
