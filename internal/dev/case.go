package dev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/suite"
	"tidemark/internal/suite/execute"
	"tidemark/internal/value"
)

// saveCase writes the sample and its rows beside the job file. It keeps the file only if `test` passes it.
func (s *session) saveCase(ctx context.Context, request struct{ Query string }) (*saved, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	j, err := s.load(ctx, false)
	if err != nil {
		return nil, err
	}
	if job.NormalQuery(j.Query) != job.NormalQuery(request.Query) {
		return nil, fmt.Errorf("a case runs the query in %s, and that is not the one on this page; copy your text, and reload the page", j.QueryFile)
	}
	ctx, stop := context.WithTimeoutCause(ctx, maxSampleTime, errSlowSample)
	defer stop()
	text, err := s.caseText(ctx, j)
	if err != nil {
		return nil, err
	}
	path, err := writeNew(strings.TrimSuffix(s.Path, filepath.Ext(s.Path)), text)
	if err != nil {
		return nil, err
	}
	c, err := suite.LoadCase(path)
	if err == nil {
		err = execute.Case(ctx, c).Failure
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the case was not saved, because it would fail. A case holds its events as JSON, with no message keys, "+
			"headers or offsets, and its query must give the same rows each time.\n%w", err), os.Remove(path))
	}
	return &saved{path}, nil
}

func (s *session) caseText(ctx context.Context, j *job.Job) ([]byte, error) {
	inputs, references, expected := rowLists{}, rowLists{}, rowLists{}
	_, _, err := s.preview(ctx, j, app.Preview{
		Output:     func(name string) sink.Sink { return expected.sink(name) },
		DeadLetter: func(record.DeadLetter) {},
	})
	for _, name := range s.sample.Streams {
		err = errors.Join(err, s.sample.Rows(ctx, name, inputs.adder(name, j.Inputs[name].Format)))
	}
	_, _, files := j.OverFiles()
	for name, file := range files {
		if file.Path == "" {
			err = errors.Join(err, s.sample.Rows(ctx, name, references.adder(name, file.Format)))
		}
	}
	about := fmt.Sprintf("The last records of the job's topics at %s, and the rows that they gave.", s.sample.At.UTC().Format(time.RFC3339))
	text := fmt.Appendf(nil, "{\n  \"about\": %s,\n  \"job\": %s", value.Text(about), value.Text(filepath.Base(s.Path)))
	if j.Ordering == nil { // with no rule at all, a file's events would be sorted by their arrival, and a topic's are not
		text = append(text, ",\n  \"ordering\": {\"out_of_order\": \"0s\", \"late_arrival\": \"none\"}"...)
	}
	text = expected.appendTo(references.appendTo(inputs.appendTo(text, "inputs"), "reference"), "expect")
	if err == nil && len(text) >= job.MaxTextBytes {
		err = fmt.Errorf("the case would take %d MiB, and the limit is %d; start again with fewer --records", len(text)>>20, job.MaxTextBytes>>20)
	}
	return append(text, "\n}\n"...), err
}

// rowLists holds, by name, the insides of JSON arrays with a row on each line.
type rowLists map[string][]byte

// adder starts a list, and gives the function that adds a row to it.
func (l rowLists) adder(name string, declared format.Options) func([]value.Field) {
	l[name] = nil
	return func(row []value.Field) {
		text := l[name]
		if len(text) >= job.MaxTextBytes { // it will be refused
			return
		}
		if len(text) > 0 {
			text = append(text, ',')
		}
		if row = withoutClock(row); declared.Name == "debezium" {
			row = changeEvent(row)
		}
		l[name] = value.AppendJSON(append(text, "\n      "...), value.Record(row))
	}
}

func (l rowLists) sink(name string) sink.Sink {
	add := l.adder(name, format.Options{})
	return sink.Func(func(results *record.Results) error {
		for i := range results.Rows.Len() {
			if !results.Versions[i].Deletes() {
				add(columnsOf(results, i))
			}
		}
		return nil
	})
}

func (l rowLists) appendTo(text []byte, key string) []byte {
	if len(l) == 0 {
		return text
	}
	separator := fmt.Sprintf(",\n  %q: {", key)
	for _, name := range slices.Sorted(maps.Keys(l)) {
		text, separator = fmt.Appendf(text, "%s\n    %s: [%s\n    ]", separator, value.Text(name), l[name]), ","
	}
	return append(text, "\n  }"...)
}

// changeEvent puts a row back into Debezium's envelope, in which a case gives the events of such an input.
func changeEvent(row []value.Field) []value.Field {
	added := value.Record(slices.Clone(row))
	operation, before := added.At("_op").Text(), added.At("_before")
	after := value.Record(slices.DeleteFunc(row, func(field value.Field) bool {
		return slices.Contains([]string{"_op", "_before", "_source", "_ts"}, field.Name)
	}))
	if operation == "delete" {
		before, after = after, value.Null
	}
	event := []value.Field{
		{Name: "op", Value: value.Text(fmt.Sprintf("%.1s", operation))}, {Name: "before", Value: before}, {Name: "after", Value: after},
		{Name: "source", Value: added.At("_source")},
	}
	if at := added.At("_ts"); at.Kind() == value.KindDatetime {
		event = append(event, value.Field{Name: "ts_ms", Value: value.Bigint(at.Datetime().Go().UnixMilli())})
	}
	return event
}

// writeNew writes STEM.case.json, or the first of STEM-2.case.json and so on that does not exist.
func writeNew(stem string, text []byte) (string, error) {
	for n, path := 2, stem+".case.json"; ; n, path = n+1, fmt.Sprintf("%s-%d.case.json", stem, n) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(text)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", errors.Join(err, os.Remove(path))
		}
		return path, nil
	}
}
