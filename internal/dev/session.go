package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor/rows"
	"tidemark/internal/starter"
	"tidemark/internal/value"
)

const (
	// A half-typed join can ask for any amount of time and memory.
	maxRunTime   = 30 * time.Second
	maxRunMemory = 2 << 30

	maxSampleTime = 2 * time.Minute
	shownRows     = 200
	// examinedRows is how many of the first rows are surveyed for fields, or charted.
	examinedRows = 5000
)

var (
	errSlowRun    = fmt.Errorf("the query was stopped after %s; change it, or start again with fewer --records", maxRunTime)
	errSlowSample = fmt.Errorf("the topics could not be read within %s; check the brokers, or start again with fewer --records", maxSampleTime)
)

// session holds the sample. The job file is read again for each call, so that edits in another editor count.
type session struct {
	Options
	memory int64

	mutex  sync.Mutex
	sample *app.Sample
	inputs []inputView // of that sample, once a page has asked
}

func newSession(options Options) *session {
	return &session{Options: options, memory: min(cmp.Or(app.LimitMemory(0), maxRunMemory), maxRunMemory)}
}

// load reads the job file, and takes a sample unless the one at hand fits. The caller holds the mutex.
func (s *session) load(ctx context.Context, fresh bool) (*job.Job, error) {
	j, err := job.Load(s.Path)
	if err != nil {
		return nil, err
	}
	if app.LimitMemory(max(s.memory, j.Memory)); !fresh && s.sample != nil && s.sample.Fits(j) {
		return j, nil
	}
	ctx, stop := context.WithTimeoutCause(ctx, maxSampleTime, errSlowSample)
	defer stop()
	sample, err := app.TakeSample(ctx, j, s.Records, s.Log)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if s.sample != nil {
		s.sample.Close()
	}
	s.sample, s.inputs = sample, nil
	return j, nil
}

func (s *session) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.sample != nil {
		s.sample.Close()
	}
}

// opened is what a page starts from. Of the job file's settings it holds only names, so no secret.
type opened struct {
	Job       string      `json:"job"`
	File      string      `json:"file"` // that holds the query
	Query     string      `json:"query"`
	Note      string      `json:"note,omitempty"`
	SampledAt time.Time   `json:"sampledAt"`
	Inputs    []inputView `json:"inputs"`
}

type inputView struct {
	rowsView
	Fields   []starter.Field `json:"fields,omitempty"`
	Surveyed int             `json:"surveyed"`
}

func (s *session) open(ctx context.Context, request struct{ Fresh bool }) (*opened, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	j, err := s.load(ctx, request.Fresh)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeoutCause(ctx, maxSampleTime, errSlowSample)
	defer stop()
	for _, name := range s.sample.Streams[len(s.inputs):] {
		input, survey := inputView{rowsView: rowsView{Name: name, Place: "topic " + j.Inputs[name].Topic}}, new(starter.Survey)
		err := s.sample.Rows(ctx, name, func(event []value.Field) {
			if input.Count++; input.Count <= shownRows {
				input.Rows = append(input.Rows, rowView{Cells: rows.CellsOf(value.Record(withoutClock(slices.Clone(event))).String())})
			}
			if input.Count <= examinedRows {
				input.Surveyed++
				survey.Add(event)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("input %s: %w", name, err)
		}
		input.Fields = survey.Fields()
		s.inputs = append(s.inputs, input)
	}
	return &opened{j.Name, j.QueryFile, job.NormalQuery(j.Query), s.Note, s.sample.At, s.inputs}, nil
}

// withoutClock drops the field that SELECT * takes from the clock, and that therefore differs at each run.
func withoutClock(fields []value.Field) []value.Field {
	return slices.DeleteFunc(fields, func(field value.Field) bool { return field.Name == "EventProcessedUtcTime" })
}

// saved names a file that was written.
type saved struct {
	File string `json:"file"`
}

// saveQuery takes a query, and the one that the page last knew to be in the file.
func (s *session) saveQuery(_ context.Context, request struct{ Query, Base string }) (*saved, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	j, err := job.Load(s.Path)
	if err != nil {
		return nil, err
	}
	if job.NormalQuery(j.Query) != job.NormalQuery(request.Base) {
		return nil, errors.New("the query in " + j.QueryFile + " has changed since this page read it, so nothing was saved; copy your text, and reload the page")
	}
	return &saved{j.QueryFile}, j.SaveQuery(request.Query)
}
