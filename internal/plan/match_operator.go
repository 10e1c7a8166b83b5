package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/matchrecognize"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

func (r *recognition) prune(n *node) {
	var used readSet
	used.add(slices.Concat(n.wanted.reads, r.conditions)...)
	r.registers = slices.DeleteFunc(r.registers, func(kept *register) bool { return !used.has(kept.result.of) })
	n.needs[0].add(append(mapped(r.registers, func(kept *register) *term { return kept.field }), r.keys...)...)
	n.state = &state{what: "the MATCH_RECOGNIZE in " + n.label, keys: [][]*term{r.keys}, reach: r.duration, buffers: true}
}

// trace sees through a register that holds a partition key, provided that every match fills it.
func (r *recognition) trace(t *term, _ int) *term {
	return r.substitute(t, func(read *term) *term {
		for _, kept := range r.registers {
			if kept.result.of == read.of && kept.Convert == nil && slices.ContainsFunc(r.keys, kept.field.same) &&
				(kept.Variable == matchrecognize.Any || requires(r.syntax.Pattern, r.variables[kept.Variable])) {
				return r.at(kept.field, read.path...)
			}
		}
		return nil
	})
}

// requires reports whether every match of p has an event of the variable.
func requires(p *sql.Pattern, variable sql.Name) bool {
	parts := mapped(p.Parts, func(part *sql.Pattern) bool { return requires(part, variable) })
	switch p.Kind {
	case sql.Variable:
		return p.Name.Is(variable.Text)
	case sql.Sequence:
		return slices.Contains(parts, true)
	case sql.Choice:
		return !slices.Contains(parts, false)
	default:
		return p.Min > 0 && parts[0]
	}
}

func (r *recognition) lower(n *node) *layout {
	from, to := r.feed(n, 0), newLayout()
	op := &Match{Keys: from.exprs(sortedBy(r.keys, from.text))}
	definition := matchrecognize.Definition{Pattern: r.syntax.Pattern, Duration: r.duration, Classify: n.wanted.has(r.classifier.of)}
	text := func(kept *register) string {
		return fmt.Sprintf("%s(%s.%s)", patternAggregates[kept.Keep], variableText(kept.Variable), from.text(kept.field))
	}
	var kept []string
	for _, register := range sortedBy(r.registers, text) {
		definition.Registers, op.Fields = append(definition.Registers, register.Register), append(op.Fields, from.expr(register.field))
		to.add(text(register), register.result)
		kept = append(kept, text(register))
	}
	if definition.Classify {
		to.add("Classifier()", r.classifier)
		kept = append(kept, "Classifier()")
	}
	op.Text = []string{
		fmt.Sprintf("matches %s within %s%s", r.patternText(r.syntax.Pattern), SpanText(r.duration), ListText(" by ", op.Keys)),
		"keeps " + cmp.Or(strings.Join(kept, ", "), "no fields"),
	}
	op.pattern, op.registers = r.patternText(r.syntax.Pattern), definition.Registers
	for v, condition := range r.conditions {
		op.conditions = append(op.conditions, to.condition(condition))
		definition.Variables = append(definition.Variables, patternVariable(r.variables[v], condition, to))
		if condition != nil {
			op.Text = append(op.Text, variableText(v)+" is where "+to.text(condition))
		}
	}
	var err error
	if op.Program, err = matchrecognize.Compile(definition); err != nil {
		r.text.Refuse(r.syntax.Span, "%v", err)
	}
	return r.emit(n, "match", op, to, from)
}

func patternVariable(name sql.Name, condition *term, registers *layout) matchrecognize.Variable {
	variable := matchrecognize.Variable{Name: name.Text}
	if condition == nil {
		return variable
	}
	condition.eachRead(func(read *term) { variable.Reads = append(variable.Reads, registers.find(read).column) })
	holds, row := registers.predicate(condition), &Row{}
	variable.Holds = func(values []value.Value, at value.Time) (bool, error) {
		row.Values, row.Time = values, at
		return holds(row)
	}
	return variable
}

// variableText numbers the variables, as their names are no more than aliases.
func variableText(v int) string {
	if v == matchrecognize.Any {
		return "any"
	}
	return fmt.Sprint("v", v+1)
}

func (r *recognition) patternText(p *sql.Pattern) string {
	parts := mapped(p.Parts, r.patternText)
	switch {
	case p.Kind == sql.Sequence:
		return strings.Join(parts, " ")
	case p.Kind == sql.Choice:
		return "(" + strings.Join(parts, " | ") + ")"
	case p.Kind == sql.Repeat:
		return fmt.Sprintf("%s{%d,%s}", parts[0], p.Min, onlyIf(p.Max != sql.Unbounded, fmt.Sprint(p.Max)))
	case p.Name.Given():
		return variableText(r.variable(p.Name))
	}
	return "."
}
