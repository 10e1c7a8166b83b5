package match

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func (r *recognizer) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if r.key.Read(r.op.Keys, r.Reading(row, order)) == nil {
		visit(r.key.View())
	}
}

func (r *recognizer) Deadlines(visit func(string, value.Time, bool)) { r.keys.Deadlines(visit) }
