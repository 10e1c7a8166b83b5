package operator

import (
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A sorter that outgrows its budget merges its runs into one long run for each side, and writes that to disk in
// blocks. Only the first block of such a run is in memory, and Release merges it with the others as it does any run.

// blockBytes is about the most that a block takes in memory.
const blockBytes = 64 << 10

// spillIfOver counts only the rows that could go to disk.
func (s *Sorter) spillIfOver() {
	if s.account == nil || !s.account.Hold(s.bytes-s.blockBytes) {
		return
	}
	var sides []container.Timers[*sortedRun]
	all := s.runs.Entries
	s.runs.Entries = nil
	for _, entry := range all {
		into := &s.runs
		if p := entry.Item; !p.spilled {
			for p.side >= len(sides) {
				sides = append(sides, container.Timers[*sortedRun]{Before: s.runs.Before})
			}
			into, s.bytes, s.rows = &sides[p.side], s.bytes-p.bytes, s.rows-p.rows.Len()
		}
		into.Add(entry.At, entry.Item)
	}
	for side := range sides {
		if long := (&sortedRun{side: side, spilled: true, blocks: s.writeBlocks(&sides[side])}); s.readBlock(long) {
			s.runs.Add(long.rows.Orders[0].Time, long)
		}
	}
	s.account.Hold(0)
}

// writeBlocks merges runs of one side, and empties them.
func (s *Sorter) writeBlocks(runs *container.Timers[*sortedRun]) (blocks []state.File) {
	var block record.Batch
	var e state.Encoder
	for size := 0; len(runs.Entries) > 0; {
		p := runs.First()
		block.Width, size = p.rows.Width, size+RowSize(p.rows.Row(p.next))
		block.Append(p.rows.Row(p.next), p.rows.Orders[p.next])
		if p.next++; p.next < p.rows.Len() {
			runs.Postpone(p.rows.Orders[p.next].Time)
		} else {
			runs.Pop()
		}
		if size >= blockBytes || len(runs.Entries) == 0 {
			saveRun(p.side, &block, 0, &e)
			blocks, e.Bytes, size = append(blocks, s.account.Write(e.Bytes)), e.Bytes[:0], 0
			block.Reset()
		}
	}
	return blocks
}

// readBlock replaces a spilled run's rows with the next ones, and reports whether there were any.
func (s *Sorter) readBlock(p *sortedRun) bool {
	s.bytes, s.blockBytes, s.rows = s.bytes-p.bytes, s.blockBytes-p.bytes, s.rows-p.rows.Len()
	if len(p.blocks) == 0 {
		return false
	}
	d := state.Decoder{Decoder: value.Decoder{Bytes: s.account.Read(p.blocks[0])}}
	_, rows, contents := loadRun(&d)
	s.account.Check(d.Err())
	s.account.Free(p.blocks[0])
	p.rows, p.next, p.bytes, p.blocks = rows, 0, contents+batchBytes(&rows), p.blocks[1:]
	s.bytes, s.blockBytes, s.rows = s.bytes+p.bytes, s.blockBytes+p.bytes, s.rows+rows.Len()
	return true
}

// blocks lists what is on disk. Each block is a run as Save writes one.
func (s *Sorter) blocks() (all []state.File) {
	for _, entry := range s.runs.Entries {
		all = append(all, entry.Item.blocks...)
	}
	return all
}
