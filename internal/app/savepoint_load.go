package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/record"
	"tidemark/internal/savepoint"
	kafkasink "tidemark/internal/sink/kafka"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/sink/stdout"
	"tidemark/internal/source"
	"tidemark/internal/stream/state"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// LoadSavepoint gives a stopped job the state in a savepoint. Unless replace is set, the job must have none.
// It changes nothing until the whole file has been read and found to fit.
func (in *Instance) LoadSavepoint(ctx context.Context, place string, replace bool) (savepoint.Header, error) {
	store, name, err := in.savepointAt(place)
	if err != nil {
		return savepoint.Header{}, err
	}
	var found contents
	if err = readSavepoint(ctx, store, name, found.note); err == nil {
		err = in.checkSavepoint(ctx, &found, replace)
	}
	if err != nil {
		return found.Header, fmt.Errorf("nothing was loaded from %s: %w", store.URL(name), err)
	}
	l := &loader{Instance: in, saved: &found, fork: found.Job != in.Job.Name, log: in.internalLog(), ends: map[int32]int64{}}
	defer l.close()
	if err = l.begin(ctx); err == nil {
		err = readSavepoint(ctx, store, name, func(e savepoint.Entry) error { return l.load(ctx, e) })
	}
	if err == nil {
		err = l.end(ctx)
	}
	if tooLarge, ok := errors.AsType[checkpoint.TooLargeError](err); ok {
		err = fmt.Errorf("%w; set `state: {checkpoints: URL}`, or give Redis more memory", tooLarge)
	}
	if err != nil {
		err = fmt.Errorf("loading %s: %w. The job will not start until you load a savepoint again, with --replace", store.URL(name), err)
	}
	return found.Header, err
}

// contents is what a savepoint is checked by.
type contents struct {
	savepoint.Header
	triggers []savepoint.Trigger
	metadata []byte            // of the live run; nil for a job with triggers
	starts   []savepoint.Start // likewise
}

func (c *contents) note(e savepoint.Entry) error {
	switch {
	case e.Header != nil:
		c.Header = *e.Header
	case e.Trigger != nil:
		c.triggers = append(c.triggers, *e.Trigger)
	case e.Run != nil && e.Run.Suffix == "":
		c.metadata = e.Run.Metadata
	case e.Task != nil && c.metadata != nil:
		c.starts = append(c.starts, e.Task.Starts...)
	}
	return nil
}

func (in *Instance) checkSavepoint(ctx context.Context, c *contents, replace bool) error {
	if c.Format != checkpoint.Format {
		return fmt.Errorf("its state has format version %d, and this release reads version %d", c.Format, checkpoint.Format)
	}
	if err := in.checkSameTopics(ctx, c); err != nil {
		return err
	}
	if err := in.checkSameWork(c); err != nil {
		return fmt.Errorf("it is a savepoint of job %s, %w; load it with the job file that it was saved with, under any name", c.Job, err)
	}
	if err := in.checkLogReaches(ctx, c); err != nil {
		return err
	}
	for _, group := range []string{in.Job.Name, in.Job.Name + "." + triggersGroup} {
		if err := in.checkStopped(ctx, group); err != nil {
			return err
		}
	}
	if err := in.checkFork(ctx, c); err != nil {
		return err
	}
	if has, err := in.hasState(ctx); err != nil {
		return err
	} else if has && !replace {
		return fmt.Errorf("job %s already has state in this Redis; add --replace to give that up", in.Job.Name)
	}
	// A segment that is lost does not matter to a job whose state is about to be replaced.
	return cmp.Or(in.checkInputsAndOutputs(ctx), in.store.CheckWriting(ctx))
}

func (in *Instance) checkSameWork(c *contents) error {
	other := errors.New("whose query or shape differs from this one's")
	switch triggered := len(in.Job.Triggers) > 0; {
	case triggered != (c.metadata == nil):
		return errors.New("and only one of the two jobs has triggers")
	case triggered && c.Job != in.Job.Name && c.Query != in.Job.Query:
		return other
	case !triggered:
		if _, err := task.ForkMetadata(c.metadata, in.spec); err != nil {
			return other
		}
	}
	for _, saved := range c.triggers {
		own, err := in.Job.Trigger(saved.Name)
		if err != nil {
			return fmt.Errorf("whose trigger %s this one lacks", saved.Name)
		}
		if history, err := trigger.Decode(trigger.Stored{State: saved.State}); err != nil || define(in.Job, own).Check(history) != nil {
			return fmt.Errorf("whose trigger %s is of another type or release", saved.Name)
		}
	}
	return nil
}

func (in *Instance) checkSameTopics(ctx context.Context, c *contents) error {
	ids, err := in.topicIDs(ctx)
	if err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(c.Topics)) {
		if id, read := ids[topic]; !read {
			return fmt.Errorf("it is a savepoint of job %s, which reads topic %s, and this job does not", c.Job, topic)
		} else if saved := c.Topics[topic]; id != saved && id != [16]byte{} && saved != [16]byte{} {
			return fmt.Errorf("its offsets are those of another topic %s, in another cluster or since deleted", topic)
		}
	}
	return nil
}

// checkLogReaches fails unless the inputs still hold the records that follow the savepoint.
func (in *Instance) checkLogReaches(ctx context.Context, c *contents) error {
	log := in.newLog(in.Inputs(in.servers), in.servers.Log)
	defer log.Close()
	topics, err := task.TopicsIn(c.metadata)
	if err != nil {
		return err
	}
	source.SetTopics(log, topics)
	for _, start := range c.starts {
		if start.Input >= len(in.Plan.Inputs) {
			continue
		}
		extent, err := log.Locate(ctx, record.InputPartition{Input: start.Input, Topic: start.Topic, Partition: start.Partition}, value.Beginning)
		if err != nil {
			return err
		}
		if start.Offset < extent.Start {
			return fmt.Errorf("it is older than the log: it goes on from offset %d of partition %d of input %s, and the records before %d are gone",
				start.Offset, start.Partition, task.PartitionStatus{Input: task.InputName(in.Plan, start.Input), Topic: topics[start.Topic]}.Source(), extent.Start)
		}
	}
	return nil
}

// checkFork fails if the job that was saved still runs, under its own name, and writes where this one would.
func (in *Instance) checkFork(ctx context.Context, c *contents) error {
	for name, destination := range in.destinations() {
		if !slices.Contains(c.Destinations, destination) || destination == (stdout.Options{}).Destination() {
			continue
		}
		if err := cmp.Or(in.checkStopped(ctx, c.Job), in.checkStopped(ctx, c.Job+"."+triggersGroup)); err != nil {
			return fmt.Errorf("output %s writes to %s, as job %s does, so give it another place; or else, %w", name, destination, c.Job, err)
		}
	}
	return nil
}

func (in *Instance) hasState(ctx context.Context) (bool, error) {
	for _, t := range in.Job.Triggers {
		if stored, err := (Triggered{in}).storeOf(t.Name).Load(ctx, "", false); err != nil || stored.State != "" {
			return true, err
		}
	}
	return in.store.HasState(ctx)
}

// loader writes a savepoint's entries to the job's servers.
type loader struct {
	*Instance
	saved *contents
	fork  bool

	run      *loadingRun // nil while a run is passed over
	runs     []*loadingRun
	segments []state.Segment

	log      source.Log // of the internal topic
	producer *kafkasink.Producer
	ends     map[int32]int64 // where each partition that took any must end
}

type loadingRun struct {
	store    *redisstore.Store
	metadata []byte
	heads    map[string]uint64
}

func (l *loader) close() {
	if l.log.Close(); l.producer != nil {
		l.producer.Close()
	}
}

// begin marks the live run as loading, even in a job with triggers, and end lifts that mark last.
func (l *loader) begin(ctx context.Context) error {
	l.runs = []*loadingRun{{store: l.store, heads: map[string]uint64{}}}
	if err := l.store.BeginLoad(ctx); err != nil {
		return err
	}
	// Positions stay, so that a stream in this Redis does not get again what it has had since the savepoint.
	return Triggered{l.Instance}.forget(ctx, func(run string) error { return l.servers.store(run).Forget(ctx) })
}

func (l *loader) end(ctx context.Context) error {
	for partition, end := range l.ends {
		if extent, err := l.log.Locate(ctx, record.InputPartition{Partition: partition}, value.Beginning); err != nil {
			return err
		} else if extent.End != end {
			return fmt.Errorf("partition %d of topic %s ends at offset %d, not %d", partition, l.InternalTopic(), extent.End, end)
		}
	}
	for _, run := range slices.Backward(l.runs) {
		if err := run.store.EndLoad(ctx, run.metadata, run.heads); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) load(ctx context.Context, e savepoint.Entry) error {
	switch {
	case e.Header != nil && !e.Header.At.Equal(l.saved.At):
		return errors.New("the file was replaced while it was read")
	case e.Trigger != nil:
		change := trigger.Change{After: rand.Text(), State: e.Trigger.State}
		for path, version := range e.Trigger.Files {
			change.Files = append(change.Files, trigger.FileChange{Path: path, Version: version})
		}
		if swapped, err := (Triggered{l.Instance}).storeOf(e.Trigger.Name).Swap(ctx, change); err != nil || !swapped {
			return cmp.Or(err, fmt.Errorf("trigger %s was used meanwhile", e.Trigger.Name))
		}
	case e.Run != nil:
		return l.beginRun(ctx, e.Run)
	case l.run == nil:
	case e.Reference != nil:
		return l.run.store.PutBlob(ctx, e.Reference.Digest, e.Reference.Bytes)
	case e.Segment != nil:
		s := e.Segment
		l.segments = append(l.segments, state.Segment{Operator: s.Operator, FirstGroup: s.FirstGroup, LastGroup: s.LastGroup, Bytes: s.Bytes})
	case e.Task != nil:
		return l.loadTask(ctx, e.Task)
	case e.Fragments != nil:
		return l.copyFragments(ctx, e.Fragments)
	case e.KeyKinds != nil:
		for name, note := range e.KeyKinds {
			if _, err := l.run.store.ShareKeyKinds(ctx, name, note); err != nil {
				return err
			}
		}
	}
	return nil
}

// beginRun gives a fork no positions, since its outputs are its own, and no unfinished runs of triggers, which it starts again.
func (l *loader) beginRun(ctx context.Context, saved *savepoint.Run) (err error) {
	name := l.Job.Name + saved.Suffix
	switch {
	case l.fork && saved.Suffix != "":
		l.run = nil
		return nil
	case l.fork:
		l.run = l.runs[0]
		l.run.metadata, err = task.ForkMetadata(saved.Metadata, l.spec)
		return err
	case saved.Suffix == "":
		l.run = l.runs[0]
	default:
		l.run = &loadingRun{store: l.servers.store(name), heads: map[string]uint64{}}
		l.runs, err = append(l.runs, l.run), l.run.store.BeginLoad(ctx)
	}
	l.run.metadata = saved.Metadata
	return cmp.Or(err, redissink.RaisePositions(ctx, l.servers.Redis, name, saved.Positions))
}

func (l *loader) loadTask(ctx context.Context, saved *savepoint.Task) error {
	stored := checkpoint.Stored{State: l.segments, Format: checkpoint.Format, Journal: saved.Journal, Head: saved.Head}
	l.segments, l.run.heads[saved.Name] = nil, saved.Head
	name, _ := task.Standing{}.TaskOf(saved.Name)
	id, err := task.ParseID(name)
	if err == nil && l.fork {
		stored, err = task.Fork(stored, l.spec)
	}
	if err == nil && id.Receives() && len(saved.Starts) == 1 {
		stored, err = l.placeReceiver(ctx, id, stored, saved.Starts[0], saved.FragmentsEnd)
	}
	if err != nil {
		return err
	}
	return l.run.store.Load(ctx, saved.Name, stored)
}

// placeReceiver leaves a receiver where it is if the internal topic still has its fragments. Otherwise the saved
// ones go to the end of that topic, and the receiver's offsets move with them. A gatherer moves if any receiver
// has, since its partition may hold more than that receiver can now give again.
func (l *loader) placeReceiver(ctx context.Context, id task.ID, stored checkpoint.Stored, start savepoint.Start, end int64) (checkpoint.Stored, error) {
	extent, err := l.log.Locate(ctx, record.InputPartition{Partition: start.Partition}, value.Beginning)
	mustMove := l.fork || id.Kind == task.Gatherer && len(l.ends) > 0
	if err != nil || !mustMove && extent.Identity == start.Identity && extent.Start <= start.Offset && end <= extent.End {
		return stored, err
	}
	if l.producer == nil {
		if l.producer, err = kafkasink.NewProducer(l.cluster, l.InternalTopic()); err != nil {
			return stored, err
		}
	}
	l.ends[start.Partition] = extent.End
	return task.MoveReceiver(stored, extent.Identity, extent.End-start.Offset)
}

func (l *loader) copyFragments(ctx context.Context, saved *savepoint.Fragments) error {
	if _, moved := l.ends[saved.Partition]; !moved {
		return nil
	}
	fragments := make([]kafkasink.Fragment, len(saved.Records))
	for i, fragment := range saved.Records {
		fragments[i] = kafkasink.Fragment{Partition: saved.Partition, Bytes: fragment}
	}
	l.ends[saved.Partition] += int64(len(fragments))
	return l.producer.Send(ctx, fragments)
}
