// Package task runs tasks: the one loop that joins a source, the engine, the sinks and the checkpoint.
//
// Everything that a task does to its engine is an op: open a partition, read it up to an offset at a clock reading,
// note that it is quiet, and so on. Before anything leaves the task, the ops so far are appended to its journal.
// Recovery loads the last checkpoint and applies the journal's ops again, so it gives the same rows in the same
// order, and the sinks ignore what they already hold. Unlike in Flink, results never wait for a checkpoint.
//
// Run makes attempts until the task is stopped. An attempt restores (restore.go), and then loops (loop.go) until
// its state in memory can no longer be trusted. One goroutine drives it. It is put together from these pieces:
//
//	readers        a reader for each partition: its offset, and the chunk in hand
//	role           what the task does with records: run the whole query, or be a sender or a receiver
//	bounds         where reading ends: never, at fixed offsets, or at the end of the files
//	referenceData  the versions of reference data that the engine joins
//	partitioning   the checks that partitions and keys are still where the plan assumes
//	journal        the write-ahead log of ops, through which every write is fenced
//	outputs        the sinks and the dead letters
//	checkpointer   when state is saved, and in what order with the writes
//
// A run over files keeps no state, so its journal and its checkpointer do nothing.
package task
