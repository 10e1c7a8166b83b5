// Package asa reads Azure Stream Analytics job definitions (VS Code and Visual Studio projects, ARM templates)
// and writes them as job files.
//
// Both kinds are read into one Definition, whose parts are bags of settings. Writing takes settings out of the
// bags, and then names whatever is left, so a setting that we have never heard of cannot be lost silently.
package asa

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
)

// Definition is one ASA job.
type Definition struct {
	Name      string
	Query     string
	QueryFile string // empty for a template
	Scripts   []function.Script

	source          string // the file that it came from
	fromAPI         bool   // absent settings have the management API's defaults, not the editors'
	config          *settings
	inputs, outputs []*settings
	todos           []string
}

// Read finds the job at path: a project's folder or project file, or an ARM template.
// Where there are several, name chooses. Parameters, each NAME=VALUE, are a template's.
func Read(path, name string, parameters ...string) (*Definition, error) {
	jobs, err := readAll(path, parameters)
	if err != nil {
		return nil, err
	}
	var names []string
	for i, job := range jobs {
		if why := doubtsIn(job.Name); why != "" {
			job.todo("Name the job: the name is its consumer group. %s", why)
		} else if losesLetters(job.Name) {
			job.todo("The job was called %s, but a name here holds only ASCII letters, digits, _ and -. Check the one below.", job.Name)
		}
		chosen := strings.EqualFold(job.Name, name)
		if job.Name = jobName(job.Name); slices.Contains(names, job.Name) {
			job.Name += fmt.Sprint("-", i+1)
		}
		names = append(names, job.Name)
		if chosen && name != "" || strings.EqualFold(job.Name, name) || name == "" && len(jobs) == 1 {
			return job, nil
		}
	}
	return nil, fmt.Errorf("%s: choose a job with --job NAME: %s", path, strings.Join(names, ", "))
}

func readAll(path string, parameters []string) ([]*Definition, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(filepath.Base(path))
	isProject := isProjectFile(name) || strings.HasSuffix(name, ".asaql")
	switch {
	case len(parameters) > 0 && (isProject || info.IsDir()):
		return nil, errors.New("--parameter is for an ARM template; a project has no parameters")
	case info.IsDir():
		return readFolder(path)
	case isProject:
		project, err := ReadProject(path)
		return []*Definition{project}, err
	case strings.HasSuffix(name, ".bicep"):
		return nil, fmt.Errorf("compile it first, with `az bicep build --file %s`, and import the JSON that this writes", path)
	case strings.HasSuffix(name, ".tf"):
		return nil, errors.New("a Terraform file cannot be imported: export the deployed job as an ARM template, and import that")
	}
	return readTemplate(path, parameters)
}

func readFolder(dir string) (jobs []*Definition, err error) {
	projects := ProjectsIn(dir)
	if len(projects) == 0 {
		projects = entriesOf(dir, endingIn(".asaql"))
	}
	for _, path := range projects {
		project, err := ReadProject(path)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, project)
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s holds no asaproj.json, .asaproj or .asaql file: name a project's folder, or the file of an ARM template", dir)
	}
	return jobs, nil
}

// Sources lists the names of the job's streams and of its reference data.
func (d *Definition) Sources() (streams, references []string) {
	for _, input := range d.inputs {
		if isReference(input) {
			references = append(references, input.name)
		} else {
			streams = append(streams, input.name)
		}
	}
	return streams, references
}

// Level is the job's compatibility level. Settings that state none get ASA's default, 1.0. A query that comes with
// no settings at all gets 1.2, which ASA's editors give a new job.
func (d *Definition) Level() (level plan.CompatibilityLevel, stated bool) {
	level, err := plan.ParseCompatibilityLevel(d.config.peek("compatibilityLevel"))
	switch {
	case level != "":
		return level, true
	case err == nil && (d.fromAPI || len(d.config.values) > 0):
		return "1.0", false
	}
	return "1.2", false
}

func (d *Definition) todo(format string, args ...any) {
	d.todos = append(d.todos, fmt.Sprintf(format, args...))
}

func isReference(input *settings) bool { return mentions(input.peek("type"), "reference") }

// mentions compares the spellings of one kind: "Event Hub" and "Microsoft.ServiceBus/EventHub".
func mentions(text string, words ...string) bool {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func named(parts []*settings, name string) int {
	return nocase.IndexBy(parts, name, func(part *settings) string { return part.name })
}

// addScript takes a function's settings, in either spelling, and its JavaScript.
func (d *Definition) addScript(s *settings, source string) {
	if why := doubtsIn(source + s.name); why != "" || strings.TrimSpace(source) == "" {
		d.todo("The function %s has no JavaScript that could be read. Only JavaScript functions run here: write it under functions. %s", s.name, why)
		return
	}
	if !functionName.MatchString(s.name) || slices.ContainsFunc(d.Scripts, func(other function.Script) bool { return strings.EqualFold(other.Name, s.name) }) {
		d.todo("The function %q is left out: its name is taken or is not valid.", s.name)
		return
	}
	script := function.Script{Name: s.name, Source: source, Aggregate: mentions(s.take("type"), "aggregate")}
	switch returns := strings.ToLower(s.take("outputType", "output.dataType")); returns {
	case "bigint", "float", "nvarchar(max)", "datetime", "bit", "record", "array":
		script.Returns = returns
	case "", "any":
	default:
		d.todo("The function %s returns %s, a type that is not known here; its result is left as it is.", s.name, returns)
	}
	d.Scripts = append(d.Scripts, script)
}
