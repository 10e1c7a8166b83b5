package dev

import (
	"context"
	"errors"
	"time"
	"unicode/utf16"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/sql"
)

const shownLetters = 20

// outcome is what a query gave, or why it gave nothing.
type outcome struct {
	SampledAt time.Time `json:"sampledAt"`
	Problem   *problem  `json:"problem,omitempty"`
	Steps     []string  `json:"steps,omitempty"`

	Outputs []rowsView      `json:"outputs,omitempty"`
	Summary string          `json:"summary,omitempty"`
	Notices []string        `json:"notices,omitempty"`
	Letters []letters.Shown `json:"letters,omitempty"` // the first few
}

type problem struct {
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"` // 0 unless it is at one place in the query
	// Start and End count UTF-16 units, as a browser does.
	Start int `json:"start"`
	End   int `json:"end"`
}

// run previews a query over the sample. With a step, the outcome has that step's rows in place of the outputs'.
func (s *session) run(ctx context.Context, request struct{ Query, Step string }) (*outcome, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	j, err := s.load(ctx, false)
	if err != nil {
		return nil, err
	}
	// Messages count lines as the page does.
	j.Query, j.QueryFile, j.QueryLine, j.QueryIndent = request.Query, "", 0, 0
	result := &outcome{SampledAt: s.sample.At, Steps: stepsOf(j.Query)}
	var outputs []*collector
	preview := app.Preview{
		Step: request.Step,
		Output: func(name string) sink.Sink {
			outputs = append(outputs, newCollector(name, j, request.Step == ""))
			return sink.Func(outputs[len(outputs)-1].add)
		},
		DeadLetter: func(letter record.DeadLetter) {
			if len(result.Letters) < shownLetters {
				result.Letters = append(result.Letters, letters.Show(&sink.StoredLetter{DeadLetter: letter}))
			}
		},
	}
	summary, notices, err := s.preview(ctx, j, preview)
	if err != nil {
		result.Problem = problemOf(err, j.Query)
		return result, nil
	}
	for _, output := range outputs {
		view, notice := output.finish()
		if result.Outputs = append(result.Outputs, view); notice != "" {
			result.Notices = append(result.Notices, notice)
		}
	}
	result.Summary, result.Notices = summary, append(result.Notices, notices...)
	return result, nil
}

func (s *session) preview(ctx context.Context, j *job.Job, preview app.Preview) (summary string, notices []string, err error) {
	ctx, stop := context.WithTimeoutCause(ctx, maxRunTime, errSlowRun)
	defer stop()
	status, warnings, err := s.sample.Preview(ctx, *j, preview)
	for _, notice := range append(status.Notices, warnings...) {
		notices = append(notices, letters.Printable(notice))
	}
	return status.Summary(), notices, err
}

func stepsOf(query string) (steps []string) {
	if script, err := sql.Parse(&sql.Text{Query: query}); err == nil {
		for _, step := range script.Steps {
			steps = append(steps, step.Name.Text)
		}
	}
	return steps
}

func problemOf(err error, query string) *problem {
	refusal, ok := errors.AsType[*sql.Error](err)
	// An error that wraps a refusal is about another text, such as a delete_when, or the SELECT that shows a step.
	if !ok || refusal.Error() != err.Error() {
		return &problem{Message: err.Error()}
	}
	units := func(bytes int) int { return len(utf16.Encode([]rune(query[:min(bytes, len(query))]))) }
	return &problem{refusal.Message, refusal.Line, units(refusal.Span.Start), units(refusal.Span.End)}
}
