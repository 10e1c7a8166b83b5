package oracle

import "tidemark/internal/value"

// TableRecord is a row of a table, or a deletion.
type TableRecord struct {
	Key     string
	From    value.Time
	V       int64
	Deletes bool
}

// TableAt gives the V of the version of a key that held at a time, or nil. The records are in the order of the log.
func TableAt(records []TableRecord, key string, t value.Time) any {
	var holding *TableRecord
	for _, r := range records {
		switch {
		case r.Key != key || r.From > t:
		case r.Deletes:
			holding = nil
		case holding == nil || r.From >= holding.From:
			holding = &r
		}
	}
	if holding == nil {
		return nil
	}
	return holding.V
}
