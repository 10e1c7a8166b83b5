package record

import (
	"slices"

	"tidemark/internal/value"
)

// Finality says how far a result can be relied on.
type Finality uint8

// The finalities, from weakest to strongest.
const (
	Retracted   Finality = iota // withdraws the provisional row with the same document id
	Provisional                 // the running value of an open window
	Incomplete                  // forced out by the end of input, or reaching back past a trimmed log
	Complete
)

// ResultVersion ranks a result among the results for the same document.
type ResultVersion struct {
	AsOf     value.Time // the row's own time if it is complete; otherwise the watermark that it had reached, which may be Beginning
	Finality Finality
	Trimmed  bool // it is Incomplete because it reaches back past the start of a trimmed log
	Deleted  bool // the row is withdrawn, and its document goes
	// Revision rises with each round of provisional rows. In a final result it is 0 at first, and then the time of
	// each correction.
	Revision uint64
}

// Deletes reports whether the row takes its document away.
func (v *ResultVersion) Deletes() bool { return v.Deleted || v.Finality == Retracted }

// MarkIncomplete adds the field that tells readers that a row may lack events. A row that comes from another
// job may have it already.
func MarkIncomplete(fields []value.Field) []value.Field {
	mark := value.Field{Name: "_incomplete", Value: value.Bit(true)}
	if i := slices.IndexFunc(fields, func(field value.Field) bool { return field.Name == mark.Name }); i >= 0 {
		fields[i] = mark
		return fields
	}
	return append(fields, mark)
}

// Results is a run of rows for one output. It is valid only during the call that it is passed to.
type Results struct {
	Names    []string // the columns; nil when they vary, and each row is one record
	Rows     Batch
	Versions []ResultVersion
	First    uint64 // how many rows the task gave this output before these; the same on replay
}

// AppendFields adds the columns of row i to dst, and the mark of a row that a trimmed log cut short.
func (r *Results) AppendFields(dst []value.Field, i int) []value.Field {
	row := r.Rows.Row(i)
	if r.Names == nil {
		dst = append(dst, row[0].Fields()...)
	}
	for column, name := range r.Names {
		dst = append(dst, value.Field{Name: name, Value: row[column]})
	}
	if r.Versions[i].Trimmed {
		return MarkIncomplete(dst)
	}
	return dst
}

// Reason says why a record or row became a dead letter. It labels counters and dead letters.
type Reason string

// The reasons.
const (
	Undecodable Reason = "undecodable"
	NoTimestamp Reason = "no_timestamp"
	Early       Reason = "early"
	Late        Reason = "late"
	OutOfOrder  Reason = "out_of_order"
	RunTime     Reason = "run_time_error"
	Conversion  Reason = "conversion_error"
)

// Reasons lists every Reason.
var Reasons = [...]Reason{Undecodable, NoTimestamp, Early, Late, OutOfOrder, RunTime, Conversion}

// The most that a dead letter keeps of its payload and of its detail.
const (
	MaxPayloadBytes = 16 << 10
	MaxDetailBytes  = 1 << 10
)

// DeadLetter is a record or row that could not be used. Its bytes never change, and other letters may share them.
type DeadLetter struct {
	Reason    Reason
	Detail    string // the cause, in words
	Origin    string // the input, step or output
	Topic     string // only for an input of several topics
	Partition int32  // -1 for a row that comes from no single record
	Offset    int64
	Payload   []byte // the record's bytes, or the row as JSON
	CutFrom   int    // the payload's size before it was cut; 0 if it is whole
}

// Cut keeps at most the first size bytes of the payload.
func (l *DeadLetter) Cut(size int) {
	if len(l.Payload) > size {
		l.Payload, l.CutFrom = l.Payload[:size], max(l.CutFrom, len(l.Payload))
	}
}
