package analytic

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func (a *analytic) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	for _, c := range a.calls {
		if c.key.Read(c.Keys, a.Reading(row, order)) == nil {
			visit(c.key.View())
		}
	}
}

func (a *analytic) Deadlines(visit func(string, value.Time, bool)) {
	for _, c := range a.calls {
		c.partitions.Deadlines(visit)
	}
}
