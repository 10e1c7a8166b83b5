package stream

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// host is the engine as its operators see it.
type host struct{ engine *Engine }

func (h host) Notify(subject, text string) { h.engine.notify(subject, text) }

// DeadLetter shows the message behind the row if that is still at hand, and otherwise the row.
func (h host) DeadLetter(name string, row []value.Value, order record.RowOrder, err error) {
	letters := &h.engine.letters
	if letters.full() {
		return
	}
	letter := record.DeadLetter{Reason: record.RunTime, Detail: err.Error(), Origin: name, Partition: -1}
	found := false
	if fromEvent := order.Arrival != 0; fromEvent && record.InputPartitionOf(order.Partition).Input < len(h.engine.inputs) { // a revision may have removed an input
		partition := record.InputPartitionOf(order.Partition)
		letter.Origin, letter.Partition, letter.Offset = h.engine.inputs[partition.Input].op.Alias, partition.Partition, order.Offset
		letter.Topic = h.engine.config.Plan.Topics[partition.Topic]
		letter.Payload, found = letters.payloadAt(&order)
	}
	if found {
		letters.add(letter)
	} else {
		letters.addRow(letter, row)
	}
}
