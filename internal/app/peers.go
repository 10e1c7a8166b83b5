package app

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

// memberData is what an instance tells the rest of its consumer group. The group splits the tasks among all
// who use its name, so one that wrote elsewhere would take part of the results with it.
type memberData struct {
	Revision int               `json:",omitempty"`
	RunID    string            // as stored in its Redis
	Outputs  map[string]string // the destination of each, by its name in lower case
}

func (p *Prepared) destinations() map[string]string {
	destinations := map[string]string{}
	for _, output := range p.Plan.Outputs {
		settings := p.Job.Outputs[output.Alias]
		destinations[strings.ToLower(output.Alias)] = settings.Destination()
	}
	return destinations
}

// difference says why an instance with this data cannot share tasks with the other, or gives "".
// It may add outputs, since a rolling deploy must be able to.
func (own *memberData) difference(other kafkaconn.Member) string {
	var theirs memberData
	if json.Unmarshal(other.Data, &theirs) != nil {
		return "" // the first release gives no data
	}
	if theirs.RunID != own.RunID {
		return fmt.Sprintf("instance %s keeps the job in another Redis than this one does", other.ClientID)
	}
	if max(theirs.Revision, 1) != max(own.Revision, 1) {
		return "" // only one revision runs tasks at a time
	}
	for _, name := range slices.Sorted(maps.Keys(theirs.Outputs)) {
		if ours, found := own.Outputs[name]; !found {
			return fmt.Sprintf("instance %s writes output %s to %s, and this one has no such output", other.ClientID, name, theirs.Outputs[name])
		} else if ours != theirs.Outputs[name] {
			return fmt.Sprintf("instance %s writes output %s to %s, and this one would write it to %s", other.ClientID, name, theirs.Outputs[name], ours)
		}
	}
	return ""
}

// checkPeers fails if the group's other members write elsewhere. It gives them a session timeout to go away,
// since one that was killed stays listed for that long. OwnID is "" before the instance has joined.
func (in *Instance) checkPeers(ctx context.Context, ownID string) error {
	var since time.Time
	for {
		var difference string
		err := in.retry(ctx, func() (err error) {
			difference, err = in.compareWithPeers(ctx, ownID)
			return err
		})
		switch {
		case err != nil || difference == "":
			return err
		case since.IsZero():
			since = time.Now()
			in.servers.Log.Warn("waiting for an instance of this job that differs from this one to leave", "difference", difference)
		case time.Since(since) > in.Job.Kafka.SessionTimeout+reportEvery:
			return retry.Permanent(fmt.Errorf("job %s is already running, and %s. Sharing its tasks would split its results. "+
				"To run a copy beside it, give the copy another `name`; to change its outputs, put the line `revision: %d` in the job file", in.Job.Name, difference, in.spec.Revision+1))
		}
		if err := retry.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

func (in *Instance) compareWithPeers(ctx context.Context, ownID string) (difference string, err error) {
	others, err := in.cluster.OtherMembers(ctx, in.spec.Run, ownID)
	if err != nil {
		return "", err
	}
	own := memberData{Revision: in.spec.Revision, Outputs: in.destinations()}
	if own.RunID, err = in.store.ID(ctx); err != nil {
		return "", err
	}
	for _, other := range others {
		if difference := own.difference(other); difference != "" {
			return difference, nil
		}
	}
	return "", nil
}
