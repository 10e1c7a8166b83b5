package task

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

type opKind uint8

// The kinds of op. Their numbers are stored in the journal.
const (
	openOp         opKind = iota // start reading partition at offset
	expectOp                     // a receiver starts to wait for the sender of partition
	readOp                       // read partition up to offset, with the clock at `at`
	quietOp                      // partition was confirmed quiet at `at`
	finishOp                     // partition has no more for a bounded run
	provisionalOp                // emit provisional rows
	referenceOp                  // the reference data called name becomes versions
	defineOp                     // name is the definition of the job under which the next ops were applied
	epochOp                      // the record of partition before offset has the source.Epoch in end
	tableOp                      // name holds answers of the table that is reference number offset, whose columns hash to end
	floorOp                      // in checkpoints: quiet had moved partition's watermark to `at` before offset
	clockOp                      // in checkpoints: partition was read from offset to end with the clock at `at`
	cutOp                        // in checkpoints: the stream.Cut of the output called name; see cutOps
	partitionCutOp               // in checkpoints: one partition's share of that
	concludeOp                   // the last op before a cut
)

// op is one thing done to the engine, with every clock reading that it needs, so that it has the same effect on replay.
type op struct {
	kind      opKind
	partition record.InputPartition
	offset    int64
	at        value.Time // for openOp, when the partition's end was read, or 0 if more lay behind that end
	end       int64      // openOp: where the log ended
	trimmed   bool       // openOp; in a cutOp, that the output was rewritten
	name      string     // openOp: the topic's identity
	versions  []Version
}

func (o *op) save(e *value.Encoder) {
	e.Uint(uint64(o.kind))
	e.Uint(uint64(o.partition.Code()))
	e.Int(o.offset)
	e.Time(o.at)
	e.Int(o.end)
	e.Bool(o.trimmed)
	e.Text(o.name)
	e.Len(len(o.versions))
	for _, version := range o.versions {
		e.Time(version.From)
		e.Text(version.Digest)
	}
}

func loadOp(d *value.Decoder) op {
	o := op{
		kind: opKind(d.Uint()), partition: record.InputPartitionOf(uint32(d.Uint())), offset: d.Int(), at: d.Time(),
		end: d.Int(), trimmed: d.Bool(), name: d.Text(),
	}
	for range d.Len() {
		o.versions = append(o.versions, Version{From: d.Time(), Digest: d.Text()})
	}
	return o
}

func saveOps(ops []op, e *value.Encoder) {
	e.Len(len(ops))
	for i := range ops {
		ops[i].save(e)
	}
}

func loadOps(d *value.Decoder) (ops []op) {
	for range d.Len() {
		ops = append(ops, loadOp(d))
	}
	return ops
}
