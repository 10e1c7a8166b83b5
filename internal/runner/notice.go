package runner

import "slices"

// refreshNotices puts the notices that stand in the status, and logs those that are new.
func (t *tenure) refreshNotices() {
	notices := t.engine.Notices()
	if t.world.Notices != nil {
		notices = append(notices, t.world.Notices()...)
	}
	for _, notice := range notices {
		if !slices.Contains(t.status.Notices, notice) {
			t.logger.Warn(notice)
		}
	}
	t.status.Notices = notices
}

// MergeNotices adds to notices those of more that it lacks. Tasks of one job mostly notice the same things.
func MergeNotices(notices, more []string) []string {
	for _, notice := range more {
		if !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	return notices
}
