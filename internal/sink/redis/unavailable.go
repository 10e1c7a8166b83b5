package redis

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// unavailable is what Debezium sends for a large value that an update left alone, and that the database's log
// therefore lacks. Written to a document, it would replace the value.
const unavailable = "__debezium_unavailable_value"

// unavailableTexts are its spellings in columns of text, bytes, hstore and UUIDs.
var unavailableTexts = []string{
	unavailable,
	base64.StdEncoding.EncodeToString([]byte(unavailable)),
	hex.EncodeToString([]byte(unavailable)),
	`{"` + unavailable + `":"` + unavailable + `"}`,
	"b68a35a7-17ad-35b3-af2a-ae46edb4545a", // the name-based UUID of its bytes
}

// isUnavailable reports whether a value is the placeholder, in the form that Debezium gives it for the column's type.
func isUnavailable(v value.Value) bool {
	if text := v.Text(); len(text) >= len(unavailable) {
		return slices.Contains(unavailableTexts, text)
	}
	if fields := v.Fields(); len(fields) == 1 {
		return fields[0].Name == unavailable
	}
	elements := v.Elements()
	if len(elements) == 1 {
		return isUnavailable(elements[0])
	}
	if len(elements) != len(unavailable) {
		return false
	}
	for i, element := range elements {
		if !standsFor(element, int64(unavailable[i])) {
			return false
		}
	}
	return true
}

// standsFor reports whether an element of an array of numbers or times was sent as n.
func standsFor(v value.Value, n int64) bool {
	switch v.Kind() {
	case value.KindBigint:
		return v.Bigint() == n
	case value.KindFloat:
		return v.Float() == float64(n)
	case value.KindDatetime:
		since, count := v.Datetime()-value.UnixEpoch, value.Time(n)
		return since == count*value.Day || since == count*value.Millisecond || since == count*value.Microsecond || since == count/100
	default:
		return false
	}
}

// holdsUnavailable also looks inside records and arrays.
func holdsUnavailable(v value.Value) bool {
	switch v.Kind() {
	case value.KindText:
		return isUnavailable(v)
	case value.KindRecord:
		return isUnavailable(v) || slices.ContainsFunc(v.Fields(), func(field value.Field) bool { return holdsUnavailable(field.Value) })
	case value.KindArray:
		return isUnavailable(v) || slices.ContainsFunc(v.Elements(), holdsUnavailable)
	default:
		return false
	}
}

// anyUnavailable is the one look that most results get.
func anyUnavailable(results *record.Results) bool {
	return slices.ContainsFunc(results.Rows.Values, holdsUnavailable)
}

// checkAvailable refuses a row that would store the placeholder. A merged hash can leave out a column that is one.
func (u *upsert) checkAvailable(row int, deletes bool) error {
	for _, field := range u.fieldsOf(row) {
		names := u.keys.id.includes(field.Name) || u.member.includes(field.Name)
		stored := !deletes && len(u.member.names) == 0
		if !names && (!stored || u.cfg.Merge && isUnavailable(field.Value)) || !holdsUnavailable(field.Value) {
			continue
		}
		remedy := "leave the column out of the query, or have the database send it (in PostgreSQL, REPLICA IDENTITY FULL)"
		if !names && isUnavailable(field.Value) {
			remedy = "write a hash with merge: true, which keeps the stored field; or " + remedy
		}
		return fmt.Errorf("the column %s holds Debezium's placeholder for a value that did not change: %s", field.Name, remedy)
	}
	return nil
}

// withoutUnavailable takes the placeholders out of a row, in place.
func withoutUnavailable(fields []value.Field) []value.Field {
	return slices.DeleteFunc(fields, func(field value.Field) bool { return isUnavailable(field.Value) })
}
