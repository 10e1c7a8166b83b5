package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"
)

// spillMemory keeps the process, with its binary, under 512 MB.
const spillMemory = "400MiB"

// onTidemark gives Tidemark one round at a time, and kills it after the second. Its CPU time includes the restore.
func (r *spillRun) onTidemark(ctx context.Context) error {
	j := job{
		name: r.freshName("spill"), topic: r.topic, query: r.tidemarkQuery(), input: r.input, ordering: inOrder, debug: true,
		settings: fmt.Sprintf("memory: %s\nstate: {checkpoints: %q}", spillMemory, "file://"+r.segments),
		outputs:  "total: {redis: {prefix: total, id: [id]}}, pulse: {redis: {prefix: stats, id: [id]}}",
	}
	for _, step := range []func(context.Context, job) error{r.holdAll, r.changeSome, r.restart} {
		if err := step(ctx, j); err != nil {
			return err
		}
	}
	if err := r.fill(ctx, r.topic, r.events(windowsClose)); err != nil {
		return err
	}
	return r.readTotal(ctx, "total:total")
}

func (r *spillRun) holdAll(ctx context.Context, j job) error {
	command, err := j.command(r.lab)
	if err == nil {
		err = r.fill(ctx, r.topic, r.events(allReport))
	}
	if err == nil {
		r.process, err = start(command)
	}
	if err == nil {
		err = r.awaitPulse(ctx, allReport, 0)
	}
	if err != nil {
		return err
	}
	if r.profile != "" {
		profile, err := startProfile(command[len(command)-1])
		if err != nil {
			return err
		}
		defer profile.save(r.profile + "." + r.name)
	}
	if err := r.readAll(ctx); err != nil {
		return err
	}
	return r.awaitCheckpoint(ctx, j)
}

// changeSome measures all the checkpoints that cover the second round.
func (r *spillRun) changeSome(ctx context.Context, j job) error {
	logged := len(r.process.Log())
	before, err := folderMB(r.segments)
	if err == nil {
		err = r.fill(ctx, r.topic, r.events(someChange))
	}
	if err == nil {
		err = r.awaitCheckpoint(ctx, j)
	}
	if err != nil {
		return err
	}
	for _, save := range logEntries(r.process.Log()[logged:], "checkpoint saved") {
		r.PauseMillis = max(r.PauseMillis, save.Pause)
	}
	heads, err := r.redis.Client.Keys(ctx, "*:head").Result()
	if err != nil || len(heads) != 1 {
		return errors.Join(err, fmt.Errorf("the job has %d checkpoints, not one", len(heads)))
	}
	stored, err := r.redis.Client.HGet(ctx, heads[0], "size").Float64()
	after, folderErr := folderMB(r.segments)
	r.StoredMB, r.ChangedMB = stored/1e6, after-before
	return errors.Join(err, folderErr, r.awaitPulse(ctx, someChange, pulseAtEnd))
}

// restart times the new process from when it gets the task until it has worked through a round, whose keys are all over the state.
func (r *spillRun) restart(ctx context.Context, j job) (err error) {
	if err := errors.Join(r.process.Close(), r.fill(ctx, r.topic, r.events(afterRestart))); err != nil {
		return err
	}
	r.baseCPU = -r.CPU
	if r.process, err = j.start(r.lab); err != nil {
		return err
	}
	if err := r.awaitPulse(ctx, afterRestart, pulseAtEnd); err != nil {
		return err
	}
	restores := logEntries(r.process.Log(), "task restored")
	if len(restores) == 0 {
		return errors.New("the job logged no restore")
	}
	r.FirstResultSeconds = time.Since(restores[0].Time).Seconds() + restores[0].Took/1000
	return nil
}

// awaitCheckpoint waits until a checkpoint covers all the input. The group's offsets are committed after each one.
func (r *spillRun) awaitCheckpoint(ctx context.Context, j job) error {
	ctx, cancel := context.WithTimeout(ctx, 10*r.limit)
	defer cancel()
	for {
		lags, err := r.kafka.Admin.Lag(ctx, j.name)
		if err == nil {
			err = pause(ctx, 2*time.Second, r.process) // its log line follows within a second
		}
		if err != nil || lags[j.name].Lag.Total() == 0 {
			return err
		}
	}
}

func folderMB(folder string) (size float64, err error) {
	err = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // a file may be renamed as it is finished
				size += float64(info.Size()) / 1e6
			}
		}
		return err
	})
	return size, err
}
