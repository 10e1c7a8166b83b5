package monitor

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tidemark/internal/app"
)

// revised is a Run that has revisions.
type revised interface{ Revision() app.RevisionStatus }

// revisionStatus is zero for a run that has none.
func (s *target) revisionStatus() app.RevisionStatus {
	if run, ok := s.run.(revised); ok {
		return run.Revision()
	}
	return app.RevisionStatus{}
}

func describeSuperseded(r app.RevisionStatus) string {
	return fmt.Sprintf("Revision %d has taken over, and this instance has revision %d, so it runs no tasks. "+
		"Stop it or, to roll back, deploy its query with `revision: %d`.", r.Running, r.Own, r.Running+1)
}

// describeRebuild gives "" unless a new revision is getting ready.
func describeRebuild(r app.RevisionStatus) string {
	p := r.Rebuild
	switch {
	case p == nil:
		return ""
	case p.Waiting != "":
		return fmt.Sprintf("Revision %d is waiting to take over: %s.", p.Revision, p.Waiting)
	case p.Read == 0 || p.Read == p.Total:
		return fmt.Sprintf("Revision %d is getting ready to take over from revision %d.", p.Revision, r.Running)
	default:
		return fmt.Sprintf("Revision %d is rebuilding its state: %s of %s records read, about %s left. It then takes over from revision %d.",
			p.Revision, humanize.Comma(p.Read), humanize.Comma(p.Total), max(p.Left.Round(time.Second), time.Second), r.Running)
	}
}

func (s *jobStatus) findRevision() *verdict {
	switch r := s.revisionStatus(); {
	case r.Superseded():
		return &verdict{stopped, "This instance is superseded", describeSuperseded(r)}
	case r.Running != 0 && r.Running < r.Own:
		return &verdict{waiting, fmt.Sprintf("Revision %d has not taken over yet", r.Own), describeRebuild(r)}
	default:
		return nil
	}
}

func (s scrape) revision(r app.RevisionStatus) {
	if r.Own == 0 {
		return
	}
	s.gauge("revision", "The revision in this instance's job file.", float64(r.Own))
	s.gauge("running_revision", "The revision that holds the job's state; 0 before its first run.", float64(r.Running))
	s.flag("superseded", "Whether a later revision has taken over, so that this instance runs no tasks.", r.Superseded())
	if p := r.Rebuild; p != nil {
		s.gauge("rebuild_read_messages", "Offsets that a new revision has read to rebuild its state.", float64(p.Read))
		s.gauge("rebuild_total_messages", "Offsets that a new revision must read in all, as far as is known.", float64(p.Total))
		s.gauge("rebuild_remaining_seconds", "Estimated time that the rebuild still needs.", p.Left.Seconds())
		s.flag("rebuild_waiting", "Whether a partition keeps the old revision from reaching the cut.", p.Waiting != "")
	}
}
