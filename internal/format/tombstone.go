package format

import (
	"tidemark/internal/value"
)

// KeyReader gives the fields of a message key, or none if it is not a record that it can read.
type KeyReader func(key []byte) []value.Field

// addTombstoneRow adds the event that stands for a tombstone: the fields of its key, and an _op of "delete".
func (d *decoder) addTombstoneRow(key []byte) {
	event := value.Record(append(d.options.ReadKey(key), value.Field{Name: "_op", Value: value.Text("delete")}))
	d.budget.Spend(event.Size())
	row := d.out.Add()
	for i, path := range d.paths {
		row[i] = event.At(path...)
	}
}
