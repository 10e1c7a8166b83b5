package function

import (
	"fmt"

	"tidemark/internal/value"
)

// SortKey prepares a key of ROW_NUMBER's ORDER BY. Text that spells a number or a datetime sorts as one, as all
// of a CSV file's are text, unless the query has cast it to text.
func SortKey(v value.Value, asText bool) (value.Value, error) {
	if isNested(v) {
		return value.Null, fmt.Errorf("rows cannot be ordered by a value of type %s", v.Kind())
	}
	if text := v.Text(); asText || text == "" || text[0] > '9' {
		return v, nil
	}
	if spelled, err := asRankable(v); err == nil {
		return spelled, nil
	}
	return v, nil
}

// CompareSortKeys orders what SortKey gave: NULL, then numbers, datetimes and texts.
func CompareSortKeys(a, b value.Value, asText bool) int {
	if asText || a.Kind() != value.KindText && b.Kind() != value.KindText {
		return sortOrder(a, b)
	}
	switch wideA, wideB := isWide(a), isWide(b); {
	case !wideA && !wideB:
		return sortOrder(a, b)
	case !wideA && a.Kind() == value.KindText:
		return 1
	case !wideB && b.Kind() == value.KindText:
		return -1
	default:
		return rankOrder(a, b)
	}
}
