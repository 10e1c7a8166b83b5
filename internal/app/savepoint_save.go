package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/objectstore"
	"tidemark/internal/record"
	"tidemark/internal/savepoint"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// A savepoint reads each task at another moment, and stops none. Tasks that share no data need no more than that.
// Senders and receivers do, so they are read in an order that leaves no gap between them:
//
//  1. A sender's checkpoint is read. It stands at offset 100, so all that came before 100 is in the internal topic.
//  2. A receiver is read. It may have had that sender's rows up to 80, or up to 130.
//  3. Its partition of the internal topic is copied, from its checkpoint to the end. That holds 80 to 100, if need be.
//  4. After a load the sender sends from 100 again, and the receiver skips what it has, as after any crash.
//
// A gatherer is read after the receivers, for the same reason. But its partition is copied before theirs, so that they
// are given all that it has heard from them. Else a receiver could take an event for a time that the gatherer has passed.

// savepointAt opens the place of a savepoint, which is a path or a URL, and gives its name there.
func (in *Instance) savepointAt(place string) (store *objectstore.Store, name string, err error) {
	if !objectstore.IsURL(place) {
		if place, err = objectstore.FileURL(place); err != nil {
			return nil, "", err
		}
	}
	at, err := objectstore.ParseURL(place)
	if err != nil {
		return nil, "", err
	}
	if at.Path == "" || strings.HasSuffix(place, "/") {
		return nil, "", errors.New("a savepoint is one file, so its path must end in a name")
	}
	split := strings.LastIndex(place, "/") + 1
	store, err = in.servers.objects.At(place[:split])
	return store, place[split:], err
}

func readSavepoint(ctx context.Context, store *objectstore.Store, name string, use func(savepoint.Entry) error) error {
	file, err := store.Reader(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	return savepoint.Read(file, use)
}

// SaveSavepoint writes a copy of the job's state, in place of any savepoint that is there. The job may be running.
func (in *Instance) SaveSavepoint(ctx context.Context, place string) error {
	store, name, err := in.savepointAt(place)
	if err != nil {
		return err
	}
	if err := readSavepoint(ctx, store, name, func(savepoint.Entry) error { return errDone }); errors.Is(err, savepoint.ErrNotSavepoint) {
		return fmt.Errorf("%s exists and %w; choose another name", store.URL(name), err)
	}
	header := savepoint.Header{
		Job: in.Job.Name, At: time.Now().UTC(), Format: checkpoint.Format, Query: in.Job.Query,
		Destinations: slices.Sorted(maps.Values(in.destinations())),
	}
	if header.Topics, err = in.topicIDs(ctx); err != nil {
		return err
	}
	content, pipe := io.Pipe()
	defer content.Close()
	go func() {
		pipe.CloseWithError(savepoint.Write(pipe, header, func(add func(savepoint.Entry) error) error {
			return saver{in, add}.saveJob(ctx)
		}))
	}()
	return store.PutFrom(ctx, name, content)
}

func (in *Instance) topicIDs(ctx context.Context) (map[string][16]byte, error) {
	ids := map[string][16]byte{}
	for _, input := range in.Inputs(in.servers) {
		topics, err := input.List(ctx)
		if err != nil {
			return nil, err
		}
		metadata, err := input.Cluster.Describe(ctx, topics...)
		if err != nil {
			return nil, err
		}
		for _, name := range topics {
			topic, _ := kafkaconn.TopicIn(metadata, name) // Describe has checked it
			ids[name] = topic.TopicID
		}
	}
	return ids, nil
}

// internalLog reads the internal topic as its input 0.
func (in *Instance) internalLog() source.Log {
	return in.newLog([]kafka.Input{{Cluster: in.cluster, Topic: in.InternalTopic()}}, in.servers.Log)
}

type saver struct {
	*Instance
	add func(savepoint.Entry) error
}

func (s saver) saveJob(ctx context.Context) (err error) {
	var found bool
	if len(s.Job.Triggers) == 0 {
		found, err = s.saveRun(ctx, s.Job.Name)
	} else {
		found, err = s.saveTriggers(ctx)
	}
	if err == nil && !found {
		return fmt.Errorf("job %s has no state in this Redis", s.Job.Name)
	}
	return err
}

func (s saver) saveTriggers(ctx context.Context) (found bool, err error) {
	triggered := Triggered{s.Instance}
	for _, t := range s.Job.Triggers {
		stored, err := triggered.storeOf(t.Name).Load(ctx, "", true)
		if err != nil {
			return false, err
		}
		history, err := trigger.Decode(stored)
		if err != nil {
			return false, fmt.Errorf("trigger %s: %w", t.Name, err)
		}
		found = found || stored.State != ""
		if err := s.add(savepoint.Entry{Trigger: &savepoint.Trigger{Name: t.Name, State: stored.State, Files: stored.Files}}); err != nil {
			return false, err
		}
		for _, id := range history.WithCheckpoints() {
			if _, err := s.saveRun(ctx, triggered.runName(t.Name, id)); err != nil {
				return false, err
			}
		}
	}
	return found, nil
}

var (
	errFormat1  = errors.New("the job's state is still in the first release's format; start the job under this release, stop it with SIGTERM, and save again")
	errStarting = errors.New("the job was starting, changing or ending a run while it was read; save again")
)

func (s saver) saveRun(ctx context.Context, run string) (found bool, err error) {
	store := s.servers.store(run)
	metadata, err := store.RunMetadata(ctx)
	if err != nil || metadata.Bytes == nil {
		return false, err
	}
	if metadata.Format != checkpoint.Format {
		return false, errFormat1
	}
	// Positions come before the journals, so that they count no row which those would not give again.
	saved := savepoint.Run{Suffix: strings.TrimPrefix(run, s.Job.Name), Metadata: metadata.Bytes}
	if saved.Positions, err = redissink.ReadPositions(ctx, s.servers.Redis, run); err != nil {
		return false, err
	}
	ids, err := startedTasks(ctx, store)
	if err != nil {
		return false, err
	}
	// While the tasks are read, a snapshot that one of them names may be dropped, and another stored.
	digests := map[string]bool{}
	for _, stage := range [...]func() error{
		func() error { return s.checkReceivers(ctx, ids) },
		func() error { return s.add(savepoint.Entry{Run: &saved}) },
		func() error { return s.saveReferences(ctx, store, digests) },
		func() error { return s.saveTasks(ctx, store, ids) },
		func() error { return s.saveReferences(ctx, store, digests) },
	} {
		if err := stage(); err != nil {
			return false, err
		}
	}
	notes, notesErr := store.ShareKeyKinds(ctx, "", nil)
	after, metadataErr := store.RunMetadata(ctx)
	idsAfter, err := startedTasks(ctx, store)
	if err := cmp.Or(notesErr, metadataErr, err); err != nil {
		return false, err
	}
	if !bytes.Equal(after.Bytes, metadata.Bytes) || !slices.Equal(idsAfter, ids) {
		return false, errStarting
	}
	return true, s.add(savepoint.Entry{KeyKinds: notes})
}

// startedTasks lists the tasks that have stored anything, in the order in which rows pass them.
func startedTasks(ctx context.Context, store *redisstore.Store) (ids []task.ID, err error) {
	tasks, err := currentTasks(ctx, store)
	for _, info := range tasks {
		if info.JournalLength > 0 || info.CheckpointAt != 0 {
			id, err := task.ParseID(info.Task)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	slices.SortStableFunc(ids, func(a, b task.ID) int { return cmp.Compare(a.Kind, b.Kind) })
	return ids, err
}

// checkReceivers fails if senders may have sent to a receiver that has no state, whose fragments would not be copied.
func (s saver) checkReceivers(ctx context.Context, ids []task.ID) error {
	if !slices.ContainsFunc(ids, task.ID.Sends) {
		return nil
	}
	counts, err := s.cluster.Partitions(ctx, s.InternalTopic())
	for partition := range counts[s.InternalTopic()] {
		own := record.InputPartition{Input: len(s.Plan.Inputs), Partition: partition}
		if id := task.Of(s.Plan, own); !task.Spare(s.Plan, own) && !slices.Contains(ids, id) {
			return fmt.Errorf("task %s has not started yet; let the job run, and save again", id)
		}
	}
	return err
}

func (s saver) saveReferences(ctx context.Context, store *redisstore.Store, saved map[string]bool) error {
	digests, err := store.Blobs(ctx)
	for _, digest := range digests {
		if saved[digest] {
			continue
		}
		data, err := store.Blob(ctx, digest)
		if saved[digest] = err == nil; err == nil {
			err = s.add(savepoint.Entry{Reference: &savepoint.Reference{Digest: digest, Bytes: data}})
		}
		if err != nil && !errors.Is(err, checkpoint.ErrNoBlob) {
			return err
		}
	}
	return err
}

func (s saver) saveTasks(ctx context.Context, store *redisstore.Store, ids []task.ID) error {
	standing, err := task.ReadStanding(ctx, store)
	if err != nil {
		return err
	}
	var receivers []savepoint.Start
	for _, id := range ids {
		saved, err := s.saveSegments(ctx, store, standing.StoredName(id.String()))
		if err == nil && id.Receives() {
			saved.FragmentsEnd, err = s.fragmentsEnd(ctx, saved.Starts)
			receivers = append(receivers, saved.Starts...)
		}
		if err == nil {
			err = s.add(savepoint.Entry{Task: &saved})
		}
		if err != nil {
			return fmt.Errorf("task %s: %w", id, err)
		}
	}
	for _, start := range slices.Backward(receivers) {
		if err := s.saveFragments(ctx, start); err != nil {
			return err
		}
	}
	return nil
}

// saveSegments gives the entry that must follow them.
func (s saver) saveSegments(ctx context.Context, store *redisstore.Store, name string) (savepoint.Task, error) {
	stored, err := store.Peek(ctx, name)
	if err != nil {
		return savepoint.Task{}, err
	}
	if len(stored.State) > 0 && stored.Format != checkpoint.Format {
		return savepoint.Task{}, errFormat1
	}
	for _, segment := range stored.State {
		saved := savepoint.Segment{Operator: segment.Operator, FirstGroup: segment.FirstGroup, LastGroup: segment.LastGroup, Bytes: segment.Bytes}
		if err := s.add(savepoint.Entry{Segment: &saved}); err != nil {
			return savepoint.Task{}, err
		}
	}
	starts, err := task.Starts(stored)
	saved := savepoint.Task{Name: name, Journal: stored.Journal, Head: stored.Head}
	for _, start := range starts {
		saved.Starts = append(saved.Starts, savepoint.Start{Input: start.Input, Topic: start.Topic, Partition: start.Partition, Offset: start.Offset, Identity: start.Identity})
	}
	return saved, err
}

// fragmentsEnd is where the partition of a task that reads the internal topic now ends.
func (s saver) fragmentsEnd(ctx context.Context, starts []savepoint.Start) (int64, error) {
	if len(starts) != 1 {
		return 0, errStarting
	}
	log := s.internalLog()
	defer log.Close()
	extent, err := log.Locate(ctx, record.InputPartition{Partition: starts[0].Partition}, value.Beginning)
	return max(extent.End, starts[0].Offset), err
}

func (s saver) saveFragments(ctx context.Context, start savepoint.Start) error {
	end, err := s.fragmentsEnd(ctx, []savepoint.Start{start})
	if err != nil {
		return err
	}
	log, partition := s.internalLog(), record.InputPartition{Partition: start.Partition}
	defer log.Close()
	log.Open(partition, start.Offset, start.Identity)
	for next := start.Offset; next < end; {
		chunk, err := log.Next(ctx, []record.InputPartition{partition}, time.Second)
		if err != nil {
			return err
		} else if chunk == nil {
			continue
		}
		var fragments [][]byte
		for _, message := range chunk.Events.Messages {
			if message.Offset == next && next < end {
				fragments, next = append(fragments, message.Payload), next+1
			}
		}
		if next < end && (next < chunk.Next || chunk.QuietAt != 0) {
			return fmt.Errorf("topic %s has lost the record at offset %d of partition %d", s.InternalTopic(), next, start.Partition)
		}
		if len(fragments) > 0 {
			err = s.add(savepoint.Entry{Fragments: &savepoint.Fragments{Partition: start.Partition, Records: fragments}})
		}
		if err != nil {
			return err
		}
		if chunk.Release != nil {
			chunk.Release()
		}
	}
	return nil
}
