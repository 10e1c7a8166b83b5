package main

import (
	"context"
	"time"
)

// checkpointEvery is the same for every engine.
const checkpointEvery = 5 * time.Second

type engine struct {
	name    string
	runs    func(workload) bool
	build   func(context.Context, *lab) error
	command func(*lab, workload, topic) ([]string, error)
}

func (e engine) String() string { return e.name }

const tidemark, flinkName = "tidemark", "flink"

var engines = []engine{
	{tidemark, func(workload) bool { return true }, buildTidemark, tidemarkCommand},
	{flinkName, func(w workload) bool { return w.flink != "" }, buildPeers, flinkCommand},
	{"streams", func(w workload) bool { return w.streams != nil }, buildPeers, streamsCommand},
}
