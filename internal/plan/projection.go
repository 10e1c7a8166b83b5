package plan

import "slices"

// projection defines variables by terms over its source, and lets all other variables through.
type projection struct {
	*builder
	definitions map[*variable]*term
	view        *input // if set, it defines that input's event instead, path by path
}

func (b *builder) newProjection() *projection {
	return &projection{builder: b, definitions: map[*variable]*term{}}
}

// define gives a new variable for t.
func (p *projection) define(t *term, from *source) *term {
	read := p.newVariable(t.facts, from)
	p.definitions[read.of] = t
	return read
}

// resolve gives the read that the projection must provide so that read can be answered, and its term.
func (p *projection) resolve(read *term) (provided, definition *term) {
	if p.view != nil {
		return read, p.view.see(read)
	}
	definition, ok := p.definitions[read.of]
	switch {
	case !ok:
		return read, read
	case definition.of != nil || definition.fields != nil:
		return read, p.at(definition, read.path...)
	}
	return p.read(read.of, nil), definition
}

// inline restates terms over the source's rows. It reports whether that would compute something twice.
func (p *projection) inline(terms []*term) (inlined []*term, repeats bool) {
	used := map[int]bool{}
	inlined = mapped(terms, func(t *term) *term {
		return p.substitute(t, func(read *term) *term {
			provided, definition := p.resolve(read)
			if len(definition.args) > 0 {
				repeats = repeats || used[provided.id]
				used[provided.id] = true
			}
			return p.at(definition, read.path[len(provided.path):]...)
		})
	})
	return inlined, repeats
}

func (p *projection) prune(n *node) {
	for _, read := range n.wanted.reads {
		_, definition := p.resolve(read)
		n.needs[0].add(definition)
	}
}

func (p *projection) trace(t *term, _ int) *term {
	if p.view != nil {
		return t // an input's keys are stated over its event
	}
	inlined, _ := p.inline([]*term{t})
	return inlined[0]
}

func (p *projection) lower(n *node) *layout {
	from := p.feed(n, 0)
	var definitions []*term
	provides := map[int][]*term{}
	for _, read := range n.wanted.reads {
		provided, definition := p.resolve(read)
		definitions, provides[definition.id] = append(definitions, definition), append(provides[definition.id], provided)
	}
	definitions = distinct(definitions)
	to := newLayout()
	if !slices.ContainsFunc(definitions, func(t *term) bool { return t.of == nil }) {
		// Nothing is computed, so the source's rows will do under new names.
		to.op, to.labels = from.op, from.labels
		for _, definition := range definitions {
			for _, provided := range provides[definition.id] {
				to.bind(provided, from.find(definition))
			}
		}
		return to
	}
	definitions = sortedBy(definitions, from.text)
	columns := from.exprs(definitions)
	for i, definition := range definitions {
		to.add(columns[i].Text, provides[definition.id]...)
	}
	return p.emit(n, "project", &Project{Columns: columns}, to, from)
}
