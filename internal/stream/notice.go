package stream

import "slices"

// maxNotices bounds what a query with many expressions, or odd data, can make a task say.
const maxNotices = 32

// A notice tells the user of something in the data that loses no event, but probably makes the results
// other than they meant. It reaches the standard error of `query`, the log, `status` and the dashboard.
// Notices change no result and are not stored, so a new owner of the task finds them again.
type notice struct{ subject, text string }

// notify raises a notice, unless one on that subject stands. It searches a list, so a caller on the
// path of every row should remember that it has called.
func (e *Engine) notify(subject, text string) {
	if len(e.notices) < maxNotices && !slices.ContainsFunc(e.notices, func(n notice) bool { return n.subject == subject }) {
		e.notices = append(e.notices, notice{subject, text})
	}
}

// Notices gives the notices that stand, oldest first.
func (e *Engine) Notices() (texts []string) {
	for _, n := range e.notices {
		texts = append(texts, n.text)
	}
	return texts
}
