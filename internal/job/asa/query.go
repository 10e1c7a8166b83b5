package asa

import (
	"cmp"
	"slices"
	"strings"

	"tidemark/internal/sql"
)

// completeFromQuery adds the inputs and outputs that only the query names, since a project need not define them.
// It returns the columns that each output is seen to have. It reads the syntax alone, so that a query which the
// planner would refuse is still imported.
func (d *Definition) completeFromQuery() (columns map[string][]string) {
	columns = map[string][]string{}
	if strings.TrimSpace(d.Query) == "" {
		d.todo("The definition holds no query. Write it at the end of this file.")
		d.Query = "-- the query goes here"
	} else if script, err := sql.Parse(&sql.Text{Query: d.Query}); err != nil {
		d.todo("The query is refused: %s", strings.SplitN(err.Error(), "\n", 2)[0])
	} else {
		d.completeFrom(script, columns)
	}
	if streams, _ := d.Sources(); len(streams) == 0 {
		d.inputs = ensure(d.inputs, "input", "")
	}
	if len(d.outputs) == 0 {
		d.outputs = ensure(d.outputs, "output", "")
	}
	return columns
}

func (d *Definition) completeFrom(script *sql.Script, columns map[string][]string) {
	sole := d.soleOutput(script)
	for i, step := range script.Steps {
		d.addSources(step.Query, script.Steps[:i])
	}
	for _, query := range script.Queries {
		d.addSources(query, script.Steps)
		name := cmp.Or(query[0].Into.Text, sole, "output")
		d.outputs = ensure(d.outputs, name, "")
		for _, item := range query[0].Items {
			if path, ok := item.Expr.(*sql.Path); ok && !item.Alias.Given() {
				item.Alias = path.Parts[len(path.Parts)-1]
			}
			columns[strings.ToLower(name)] = append(columns[strings.ToLower(name)], item.Alias.Text)
		}
	}
}

// SoleOutput is the job's only output, which a SELECT with no INTO writes to, or "" if there is not exactly one.
func (d *Definition) SoleOutput() string {
	script, err := sql.Parse(&sql.Text{Query: d.Query})
	if err != nil {
		return ""
	}
	return d.soleOutput(script)
}

func (d *Definition) soleOutput(script *sql.Script) string {
	outputs := slices.Clone(d.outputs)
	for _, query := range script.Queries {
		if into := query[0].Into; into.Given() && len(outputs) > 0 {
			outputs = ensure(outputs, into.Text, "")
		}
	}
	if len(outputs) != 1 {
		return ""
	}
	return outputs[0].name
}

func (d *Definition) addSources(query sql.Query, steps []sql.Step) {
	for _, side := range query {
		for _, source := range side.From {
			d.addSources(source.Query, steps)
			if !source.Name.Given() || slices.ContainsFunc(steps, func(step sql.Step) bool { return step.Name.Is(source.Name.Text) }) {
				continue
			}
			kind := ""
			if source.Link != sql.First && source.Link != sql.RightJoin && !boundsTime(source.On) {
				kind = "Reference"
			}
			d.inputs = ensure(d.inputs, source.Name.Text, kind)
		}
	}
}

func boundsTime(condition sql.Expr) (found bool) {
	sql.Walk(condition, func(e sql.Expr) bool {
		if call, ok := e.(*sql.Call); ok && call.Name.Is("DATEDIFF") {
			found = true
		}
		return !found
	})
	return found
}

func ensure(parts []*settings, name, kind string) []*settings {
	if named(parts, name) >= 0 {
		return parts
	}
	return append(parts, newSettings(object{"name": name, "type": kind}))
}
