package task

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// role is what differs between a task that runs the whole query, a sender and a receiver.
type role interface {
	// open and feed give the engine a partition, and its records.
	open(reader *partitionReader)
	feed(partition record.InputPartition, events record.Events, now value.Time) error
	// readsEvents says that the task's partitions hold events, and so have watermarks of their own.
	readsEvents() bool
	// emitsResults says that the task closes windows and writes to the outputs.
	emitsResults() bool

	// resume is called before the state is loaded, if the task has run before, and afterLoad when it has been.
	resume(partitions []record.InputPartition) error
	afterLoad()
	checkBeforeAppend() error

	// pause reports whether the task has just waited for others, and should not read yet. countRead notes that it has read.
	pause() (bool, error)
	countRead()
	// send writes what the engine has for the internal topic, and brings every receiver up to the task's offset and
	// watermark. sendNews writes only to the receivers that are waiting for something, and sendDue says that some are.
	send() error
	sendNews() error
	sendDue() bool
}

// wholeQuery is the role of a task in the Whole and Partitioned shapes. The other roles embed it.
type wholeQuery struct{ *scope }

func (w wholeQuery) open(reader *partitionReader) {
	w.engine.Open(reader.partition(), reader.opened.trimmed)
}

func (w wholeQuery) feed(partition record.InputPartition, events record.Events, now value.Time) error {
	w.engine.Feed(partition, events, now)
	return nil
}

func (wholeQuery) readsEvents() bool                    { return true }
func (wholeQuery) emitsResults() bool                   { return true }
func (wholeQuery) resume([]record.InputPartition) error { return nil }
func (wholeQuery) afterLoad()                           {}
func (wholeQuery) checkBeforeAppend() error             { return nil }
func (wholeQuery) pause() (bool, error)                 { return false, nil }
func (wholeQuery) countRead()                           {}
func (wholeQuery) send() error                          { return nil }
func (wholeQuery) sendNews() error                      { return nil }
func (wholeQuery) sendDue() bool                        { return false }
