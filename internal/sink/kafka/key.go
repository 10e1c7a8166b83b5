package kafka

import (
	"encoding/json"
	"fmt"
	"strings"

	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// Key lists the columns that make a record's key.
type Key []string

// MarshalJSON stores fewer than two columns as one text, as stored definitions have them.
func (k Key) MarshalJSON() ([]byte, error) {
	if len(k) < 2 {
		return json.Marshal(strings.Join(k, ""))
	}
	return json.Marshal([]string(k))
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (k *Key) UnmarshalJSON(stored []byte) error {
	var one string
	if json.Unmarshal(stored, &one) != nil {
		return json.Unmarshal(stored, (*[]string)(k))
	}
	if *k = nil; one != "" {
		*k = Key{one}
	}
	return nil
}

// appendTo adds a row's key, whose columns are joined as those of a Redis key are, or says why it has none.
func (k Key) appendTo(dst []byte, row value.Value) (extended []byte, reason string) {
	for n, name := range k {
		part, _ := row.Lookup(name)
		if kind := part.Kind(); kind == value.KindNull || kind == value.KindRecord || kind == value.KindArray {
			return dst, fmt.Sprintf("the key column %q is %s, and must be text, a number or a datetime", name, kind)
		}
		start := len(dst)
		if dst = value.AppendKey(dst, part); n < len(k)-1 {
			dst = append(sink.EscapeFrom(dst, start), ':')
		}
	}
	return dst, ""
}
