package record

import (
	"testing"

	"tidemark/internal/value"
)

func TestRowOrdersSortAndSurviveEncoding(t *testing.T) {
	rising := []RowOrder{{}, RowOrder{}.Child(0), RowOrder{}.Child(1), {Index: 1}, {Offset: 1}, {Partition: 1}, {Arrival: 1}, {Time: 1, Arrival: value.Beginning}}
	for i, order := range rising {
		var e value.Encoder
		if order.Save(&e); LoadRowOrder(&value.Decoder{Bytes: e.Bytes}) != order {
			t.Errorf("%+v came back changed", order)
		}
		if i > 0 && (rising[i-1].Compare(&order) != -1 || order.Compare(&rising[i-1]) != 1) {
			t.Errorf("%+v does not follow %+v", order, rising[i-1])
		}
	}
}
