package operator

import (
	"fmt"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// CastColumn converts a value to the type that CREATE TABLE declares for it.
func CastColumn(v value.Value, column *plan.Declared) (value.Value, error) {
	if v.Kind() == value.KindText && v.Text() == "" && column.Kind != value.KindText {
		return value.Null, nil // an empty CSV cell
	}
	cast, err := function.Cast(v, column.Kind)
	if err != nil {
		return value.Null, fmt.Errorf("column %s does not fit CREATE TABLE: %w", column.Name, err)
	}
	return cast, nil
}
