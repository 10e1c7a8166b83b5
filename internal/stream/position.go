package stream

// Position counts the rows that an output has been given, with those that wait to be emitted.
// Between steps it is the same on replay.
func (e *Engine) Position(output int) uint64 {
	pending := &e.outputs[output].pending
	return pending.First + uint64(pending.Rows.Len())
}
