package asa

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/nocase"
)

const jobType = "microsoft.streamanalytics/streamingjobs"

// resource is an evaluated Stream Analytics resource: a job, or with kind set, a part of one.
type resource struct {
	job, name string
	kind      string // "", inputs, outputs, functions or transformations
	body      object
}

func readTemplate(path string, parameters []string) ([]*Definition, error) {
	tree, err := readTree(path)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(textOf(field(tree, "type")), jobType) {
		tree = object{"resources": []any{tree}} // one job, as the API returns it
	}
	var given any
	parameterFile, hasParameters := Locate(stem(path)+".parameters.json", filepath.Dir(path))
	if !hasParameters {
		parameterFile, hasParameters = Locate("parameters.json", filepath.Dir(path))
	}
	if hasParameters {
		if given, err = readTree(parameterFile); err != nil {
			return nil, err
		}
	}
	values, err := overrideParameters(field(tree, "parameters"), field(given, "parameters"), parameters)
	if err != nil {
		return nil, err
	}
	root := newScope(tree, values, &budget{})
	resources := root.resources(field(tree, "resources"), "", "")
	if root.budget.spent() {
		return nil, fmt.Errorf("%s expands to more than can be imported: export the deployed job as a template of its own", path)
	}
	source := filepath.Base(path)
	if hasParameters {
		source += " and " + filepath.Base(parameterFile)
	}
	jobs := assemble(resources, source)
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s defines no Microsoft.StreamAnalytics/streamingjobs resource: name an ARM template that does, or a project's folder", path)
	}
	return jobs, nil
}

// resources evaluates the Stream Analytics resources among those declared, their children included.
func (s *scope) resources(declared any, parentType, parentName string) (found []resource) {
	list := listOf(declared)
	if symbolic, ok := declared.(object); ok {
		for _, key := range slices.Sorted(maps.Keys(symbolic)) {
			list = append(list, symbolic[key])
		}
	}
	for _, raw := range list {
		kind, prefix := strings.ToLower(textOf(field(raw, "type"))), ""
		if !strings.Contains(kind, "/") {
			kind, prefix = parentType+"/"+kind, parentName+"/"
		}
		if !strings.HasPrefix(kind, jobType) && kind != "microsoft.resources/deployments" {
			continue
		}
		s.repeat(field(raw, "copy"), true, func() {
			switch {
			case s.evaluate(field(raw, "condition")) == false:
			case strings.HasPrefix(kind, jobType):
				found = append(found, s.resource(raw, kind, prefix)...)
			default:
				found = append(found, s.deployment(field(raw, "properties"))...)
			}
		})
	}
	return found
}

func (s *scope) resource(raw any, kind, prefix string) []resource {
	name := prefix + textOf(s.evaluate(field(raw, "name")))
	r := resource{job: name, kind: strings.TrimPrefix(kind[len(jobType):], "/"), body: without(raw, "type", "name", "resources", "copy")}
	if r.kind != "" {
		r.job, r.name, _ = strings.Cut(name, "/")
	}
	r.body, _ = s.evaluate(r.body).(object)
	return append([]resource{r}, s.resources(field(raw, "resources"), kind, name)...)
}

// deployment evaluates a nested template, which is what a Bicep module compiles to.
func (s *scope) deployment(properties any) []resource {
	template := field(properties, "template")
	if mentions(textOf(field(properties, "expressionEvaluationOptions", "scope")), "inner") {
		s = newScope(template, s.evaluate(field(properties, "parameters")), s.budget)
	}
	return s.resources(field(template, "resources"), "", "")
}

func without(tree any, keys ...string) object {
	members, _ := tree.(object)
	rest := object{}
	for key, member := range members {
		if !slices.Contains(keys, strings.ToLower(key)) {
			rest[key] = member
		}
	}
	return rest
}

// assemble gives each job its parts, whether they stand inside it or are resources of their own.
func assemble(resources []resource, source string) (jobs []*Definition) {
	for _, r := range resources {
		at := nocase.IndexBy(jobs, r.job, func(d *Definition) string { return d.Name })
		if at < 0 {
			at, jobs = len(jobs), append(jobs, &Definition{Name: r.job, source: source, fromAPI: true, config: newSettings(nil)})
		}
		if r.kind != "" {
			jobs[at].addResource(r.kind, r.name, r.body)
		} else {
			jobs[at].addJob(r.body)
		}
	}
	return jobs
}

func (d *Definition) addJob(body object) {
	// The Azure CLI prints a job without the properties level.
	properties := without(body, "properties")
	maps.Copy(properties, without(field(body, "properties")))
	if why := doubtsIn(textOf(field(body, "properties"))); why != "" {
		d.todo("The job's properties are missing. %s", why)
	}
	d.config = newSettings(without(properties, "inputs", "outputs", "functions", "transformation"))
	d.addResource("transformations", "", field(properties, "transformation"))
	for _, kind := range []string{"inputs", "outputs", "functions"} {
		parts := field(properties, kind)
		if why := doubtsIn(textOf(parts)); why != "" {
			d.todo("The job's %s are missing. %s", kind, why)
		}
		for _, part := range listOf(parts) {
			d.addResource(kind, textOf(field(part, "name")), part)
		}
	}
}

func (d *Definition) addResource(kind, name string, body any) {
	if field(body, "properties") != nil {
		body = without(body, "type") // the resource's, which would hide the input's or the function's
	}
	s := newSettings(body)
	s.name = name
	if why := doubtsIn(name + textOf(body)); why != "" && kind != "functions" && kind != "transformations" {
		d.todo("One of the job's %s has a name that must be made to match the query. %s", kind, why)
		s.name = cmp.Or(plain(name), "unnamed")
	}
	switch kind {
	case "inputs":
		d.inputs = d.addPart(d.inputs, s, d.source)
	case "outputs":
		d.outputs = d.addPart(d.outputs, s, d.source)
	case "functions":
		d.addScript(s, s.peek("binding.script"))
	case "transformations":
		query := cmp.Or(s.peek("query", "script"), textOf(body))
		if why := doubtsIn(query); why != "" {
			d.todo("Complete the query. %s", why)
		}
		d.Query = cmp.Or(plain(query), d.Query)
	default:
		d.todo("The resource %s, one of the job's %s, has no counterpart here.", name, kind)
	}
}
