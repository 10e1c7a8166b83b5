package stream

// worked counts the rows that have passed through a step, and gives the caller a turn after each batch of them.
func (e *Engine) worked(rows int) {
	if e.sincePulse += rows; e.sincePulse >= batchRows && e.config.Pulse != nil {
		e.sincePulse = 0
		e.config.Pulse()
	}
}
