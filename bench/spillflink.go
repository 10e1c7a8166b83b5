package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

// onRocksDB gives Flink's state as much memory as Tidemark's whole process may have, with the JVM's heap on top.
// Its checkpoints are a minute apart, as is usual for a large state, since each one forces a flush.
var onRocksDB = []string{
	"state.backend.type=rocksdb",
	"execution.checkpointing.incremental=true",
	"execution.checkpointing.interval=60s",
	"execution.checkpointing.timeout=2h",
	"taskmanager.memory.managed.size=640m",
	"taskmanager.memory.managed.consumer-weights=OPERATOR:20,STATE_BACKEND:80",
	"state.backend.rocksdb.use-bloom-filter=true",
	"state.backend.rocksdb.memory.partitioned-index-filters=true",
	"state.backend.rocksdb.compression.per.level=LZ4_COMPRESSION",
	"state.backend.rocksdb.compaction.level.use-dynamic-size=true",
	"table.exec.state.ttl=24h",
	"heartbeat.timeout=10min",
	"pekko.ask.timeout=5min",
}

// onFlink gives Flink all the rounds at once.
func (r *spillRun) onFlink(ctx context.Context) error {
	for _, round := range roundsInOrder {
		if err := r.fill(ctx, r.topic, r.events(round)); err != nil {
			return err
		}
	}
	w := workload{
		flink: r.flinkQuery(), flinkRead: "temperature DOUBLE", byDevice: true,
		flinkSet: slices.Concat(onRocksDB, []string{"execution.checkpointing.dir=file://" + r.segments, "io.tmp.dirs=" + filepath.Dir(r.segments)}),
	}
	if r.needsNewKeys {
		w.flinkRead += ", arrival AS PROCTIME()"
	}
	command, err := flinkCommand(r.lab, w, r.topic)
	if err == nil {
		r.process, err = start(command)
	}
	if err == nil {
		err = r.readAll(ctx)
	}
	if err != nil {
		return fmt.Errorf("on Flink: %w", err)
	}
	return r.readTotal(ctx, "stats:total")
}
