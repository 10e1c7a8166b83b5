package asa

import "strings"

// Limits on evaluation, since a small template can ask for a huge result. Azure's own are 800 copies and 4 MB.
const (
	maxCopies = 800
	maxWork   = 64 << 20
	maxDepth  = 500
	stepCost  = 128
)

// budget counts the work done on one template, roughly in bytes made.
type budget struct{ work, depth int }

func (b *budget) spent() bool { return b.work > maxWork }

// charge reports whether there is room for that much more work.
func (b *budget) charge(work int) bool {
	b.work += work + stepCost
	return !b.spent()
}

// scope evaluates the expressions of one template.
type scope struct {
	template any
	given    any            // parameter values, as in a parameter file
	loops    map[string]int // the index of each copy loop by name; "" is the resource's
	budget   *budget
}

func newScope(template, given any, b *budget) *scope {
	return &scope{template: template, given: given, loops: map[string]int{}, budget: b}
}

// evaluate copies a tree with its expressions and copy loops worked out.
func (s *scope) evaluate(tree any) any {
	s.budget.depth++
	defer func() { s.budget.depth-- }()
	if s.budget.depth > maxDepth || !s.budget.charge(len(textOf(tree))) {
		return doubt("unknown", "an expression refers to itself")
	}
	switch tree := tree.(type) {
	case string:
		return s.evaluateText(tree)
	case []any:
		items := make([]any, len(tree))
		for i, item := range tree {
			items[i] = s.evaluate(item)
		}
		return items
	case object:
		members := object{}
		for key, member := range without(tree, "copy") {
			members[key] = s.evaluate(member)
		}
		for _, loop := range listOf(field(tree, "copy")) {
			members[textOf(field(loop, "name"))] = s.copies(loop)
		}
		return members
	}
	return tree
}

func (s *scope) evaluateText(text string) any {
	trimmed := strings.TrimSpace(text)
	switch {
	case !strings.HasPrefix(trimmed, "[") || !strings.HasSuffix(trimmed, "]"):
		return text
	case strings.HasPrefix(trimmed, "[["):
		return trimmed[1:]
	}
	p := expression{scope: s, rest: trimmed[1 : len(trimmed)-1]}
	if result := p.value(); !p.broken && strings.TrimSpace(p.rest) == "" {
		return result
	}
	return doubt("unknown", "an expression is not well formed")
}

// repeat calls do once for each turn of a copy loop, or once if there is no loop. If the count is not known,
// so is the index, and the one turn gives values that say so.
func (s *scope) repeat(loop any, ofResource bool, do func()) {
	if loop == nil {
		do()
		return
	}
	name := strings.ToLower(textOf(field(loop, "name")))
	count, known := wholeNumber(s.evaluate(field(loop, "count")))
	first := 0
	if !known || count > maxCopies {
		first, count = -1, 0
	}
	for i := first; i < count && s.budget.charge(0); i++ {
		if s.loops[name] = i; ofResource {
			s.loops[""] = i
		}
		do()
	}
}

func (s *scope) copies(loop any) []any {
	items := []any{}
	s.repeat(loop, false, func() { items = append(items, s.evaluate(field(loop, "input"))) })
	return items
}

func (s *scope) parameter(name string) any {
	declared := field(s.template, "parameters", name)
	if mentions(textOf(field(declared, "type")), "secure") {
		return doubt(name, "the parameter "+name+" is a secret")
	}
	if given := field(s.given, name, "value"); given != nil {
		return given
	}
	if fallback := field(declared, "defaultValue"); fallback != nil {
		return s.evaluate(fallback)
	}
	return doubt(name, "the parameter "+name+" has no value (import takes --parameter "+name+"=VALUE)")
}

func (s *scope) variable(name string) any {
	if declared := field(s.template, "variables", name); declared != nil {
		return s.evaluate(declared)
	}
	for _, loop := range listOf(field(s.template, "variables", "copy")) {
		if strings.EqualFold(textOf(field(loop, "name")), name) {
			return s.copies(loop)
		}
	}
	return doubt(name, "the variable "+name+" is not defined")
}

// copyIndex takes an optional loop name, then an optional offset.
func (s *scope) copyIndex(args []any) any {
	name, offset := "", 0
	for _, arg := range args {
		if text, isName := arg.(string); isName {
			name = strings.ToLower(text)
		} else {
			offset, _ = wholeNumber(arg)
		}
	}
	if index, inLoop := s.loops[name]; inLoop && index >= 0 {
		return index + offset
	}
	return doubt("N", "the count of a copy loop is not known")
}
