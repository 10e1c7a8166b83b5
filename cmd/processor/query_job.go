package main

import (
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/app/local"
	"tidemark/internal/job"
	"tidemark/internal/nocase"
	"tidemark/internal/suggest"
)

// useJob gives q, which has only its files, the query and the settings of a job.
func useJob(q *local.Query, path string) error {
	j, err := job.LoadOffline(path)
	if err != nil {
		return err
	}
	options, streams, references := j.OverFiles()
	q.Text, q.Ordering, q.Options = j.Query, j.Ordering, options
	if q.Inputs, err = standIn("--input", q.Inputs, streams); err != nil {
		return err
	}
	q.References, err = standIn("--reference", q.References, references)
	return err
}

// standIn gives a file for each of a job's inputs: the one in a flag, or else the job's own, which may have no path.
func standIn(flag string, given map[string]local.File, declared map[string]job.File) (map[string]local.File, error) {
	files := map[string]local.File{}
	for name, own := range declared {
		files[name] = local.File{Path: own.Path, Format: own.Format}
	}
	for name, file := range given {
		name = nocase.Key(declared, name)
		own, known := declared[name]
		if !known {
			return nil, fmt.Errorf("%s %s: the job has no %s of that name%s", flag, name, flag[2:], suggest.Hint(name, slices.Sorted(maps.Keys(declared))))
		}
		file.Format = job.FileFormat(file.Path, own.Format)
		files[name] = file
	}
	return files, nil
}

// checkSupplied refuses a query that reads one of its job's inputs for which there is no file.
func checkSupplied(q *local.Query) error {
	p, err := q.Plan()
	if err != nil {
		return err
	}
	for _, input := range p.Inputs {
		if q.Inputs[input.Alias].Path == "" {
			return fmt.Errorf("the query reads %s, so give its events with --input %[1]s=FILE; `processor preview` reads the job's topics", input.Alias)
		}
	}
	for _, reference := range p.References {
		if q.References[reference.Alias].Path == "" {
			return fmt.Errorf("the job's reference data %s is not one local file, so give its rows with --reference %[1]s=FILE", reference.Alias)
		}
	}
	return nil
}
