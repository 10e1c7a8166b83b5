package suite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/job/asa"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/suggest"
	"tidemark/internal/value"
)

// caseFile is a case as it is written. Each set of rows is an array, or the name of a file.
type caseFile struct {
	Query, Job                string
	Ordering, Windows         map[string]string
	Inputs, Reference, Expect map[string]json.RawMessage
	ExpectError               string          `json:"expect_error"`
	CompatibilityLevel        json.RawMessage `json:"compatibility_level"` // a number or text
}

var (
	caseKeys     = []string{"about", "basis", "query", "job", "compatibility_level", "ordering", "windows", "inputs", "reference", "expect", "expect_error"}
	windowsKeys  = []string{"time_zone"}
	orderingKeys = []string{"out_of_order", "late_arrival", "action", "revise_within"}
)

// LoadCase reads a case file.
func LoadCase(path string) (*Case, error) {
	var file caseFile
	var keys map[string]json.RawMessage
	if err := readInto(path, &keys, &file); err != nil {
		return nil, err
	}
	if err := errors.Join(checkKeys(keys, caseKeys), checkKeys(file.Ordering, orderingKeys), checkKeys(file.Windows, windowsKeys)); err != nil {
		return nil, err
	}
	switch {
	case (file.Query == "") == (file.Job == ""):
		return nil, errors.New(`a case needs either "query", its text, or "job", the path of a job file`)
	case (len(file.Expect) == 0) == (file.ExpectError == ""):
		return nil, errors.New(`a case needs either "expect", the rows of at least one output, or "expect_error"`)
	}
	c := &Case{Name: path, Query: file.Query, ExpectError: file.ExpectError, Inputs: map[string]Data{}, References: map[string]Data{}}
	if err := file.fill(c, filepath.Dir(path)); err != nil {
		return nil, err
	}
	return c, nil
}

func readInto(path string, targets ...any) error {
	data, err := asa.ReadJSON(path)
	for _, target := range targets {
		if err == nil {
			err = json.Unmarshal(data, target)
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("this is not a test: expected one JSON object")
		}
		return fmt.Errorf("%s: a JSON %s does not belong here", wrong.Field, wrong.Value)
	}
	return err
}

func checkKeys[T any](given map[string]T, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, strings.ToLower(key)) {
			return fmt.Errorf("unknown key %q%s", key, cmp.Or(suggest.Hint(key, known), "; the keys are "+strings.Join(known, ", ")))
		}
	}
	return nil
}

func (f *caseFile) fill(c *Case, dir string) (err error) {
	if f.Job != "" {
		if err := c.useJob(f.Job, dir); err != nil {
			return err
		}
	}
	if f.CompatibilityLevel != nil {
		if c.Options.CompatibilityLevel, err = plan.ParseCompatibilityLevel(strings.Trim(string(f.CompatibilityLevel), `"`)); err != nil {
			return fmt.Errorf("compatibility_level: %w", err)
		}
	}
	if zone, given := f.Windows[nocase.Key(f.Windows, "time_zone")]; given {
		if _, err := value.LoadZone(zone); err != nil {
			return fmt.Errorf("windows.time_zone: %w", err)
		}
		c.Options.TimeZone = zone
	}
	if f.Ordering != nil {
		setting := func(name string) string { return f.Ordering[nocase.Key(f.Ordering, name)] }
		text := job.OrderingText{OutOfOrder: setting("out_of_order"), LateArrival: setting("late_arrival"), Action: setting("action"), ReviseWithin: setting("revise_within")}
		if c.Ordering, err = job.ParseOrdering(text); err != nil {
			return err
		}
	}
	if err := errors.Join(f.supply(c.Inputs, f.Inputs, dir), f.supply(c.References, f.Reference, dir)); err != nil {
		return err
	}
	for name, reference := range c.References {
		if reference.Path == "" && reference.Lines == nil {
			return fmt.Errorf(`the job's reference data %s is not one file, so give its rows under "reference"`, name)
		}
	}
	c.Expect = map[string]Expected{}
	for name, raw := range f.Expect {
		rows, err := expectedRows(raw, dir)
		if err != nil {
			return fmt.Errorf("the rows expected of %s: %w", name, err)
		}
		c.Expect[name] = Expected{Rows: rows}
	}
	return nil
}

// useJob takes over a job's query, settings and reference files. Its streams start out empty.
func (c *Case) useJob(name, dir string) error {
	path, err := locate(name, dir)
	if err != nil {
		return err
	}
	j, err := job.LoadOffline(path)
	if err != nil {
		return err
	}
	options, streams, references := j.OverFiles()
	c.Query, c.Ordering, c.Options = j.Query, j.Ordering, options
	for name, stream := range streams {
		c.Inputs[name] = Data{Format: stream.Format}
	}
	for name, reference := range references {
		c.References[name] = Data{Path: reference.Path, Format: reference.Format}
	}
	return nil
}

func (f *caseFile) supply(sources map[string]Data, given map[string]json.RawMessage, dir string) error {
	for name, raw := range given {
		name = nocase.Key(sources, name)
		declared, known := sources[name]
		if f.Job != "" && !known {
			return fmt.Errorf("the job has no such input: %s%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(sources))))
		}
		data, err := readData(raw, declared.Format, dir)
		if err != nil {
			return fmt.Errorf("the rows of %s: %w", name, err)
		}
		sources[name] = data
	}
	return nil
}

func readData(raw json.RawMessage, declared format.Options, dir string) (data Data, err error) {
	if name, ok := fileName(raw); ok {
		data.Path, err = locate(name, dir)
		data.Format = job.FileFormat(data.Path, declared)
		return data, err
	}
	var events []json.RawMessage
	if err := json.Unmarshal(raw, &events); err != nil {
		return data, errors.New("expected an array of events, or the name of a file")
	}
	lines := bytes.NewBuffer([]byte{})
	for _, event := range events {
		_ = json.Compact(lines, event) // it has just been parsed
		lines.WriteByte('\n')
	}
	return Data{Lines: lines.Bytes(), Format: job.FileFormat(".json", declared)}, nil
}

func expectedRows(raw json.RawMessage, dir string) ([]Row, error) {
	name, ok := fileName(raw)
	if !ok {
		return ParseRows(string(raw))
	}
	path, err := locate(name, dir)
	if err != nil {
		return nil, err
	}
	return readRows(path)
}

func fileName(raw json.RawMessage) (name string, ok bool) {
	ok = json.Unmarshal(raw, &name) == nil && name != ""
	return name, ok
}

func locate(name string, dirs ...string) (string, error) {
	path, ok := asa.Locate(name, dirs...)
	if !ok {
		return "", fmt.Errorf("there is no file %q in %s", name, dirs[0])
	}
	return path, nil
}
