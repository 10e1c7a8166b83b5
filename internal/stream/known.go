package stream

import "tidemark/internal/value"

func (h host) KnownUntil() value.Time {
	e := h.engine
	if !e.config.Rules.Off {
		return e.frontier
	}
	newest := value.Beginning // with no rules there is no watermark to go by
	for _, c := range e.partitions {
		newest = max(newest, c.newest)
	}
	return newest
}
