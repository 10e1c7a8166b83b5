package sql

func (p *parser) match() *Match {
	m := &Match{Span: p.take().Span}
	p.expect("(")
	for !p.accept("MEASURES") {
		switch {
		case m.PartitionBy == nil && p.accept("PARTITION", "BY"):
			m.PartitionBy = list(p, p.expr)
		case m.Limit == nil && p.accept("LIMIT"):
			m.Limit = p.duration()
		default:
			p.expected("LIMIT DURATION, PARTITION BY or MEASURES")
		}
	}
	if m.Limit == nil {
		p.Refuse(m.Span, "%s needs LIMIT DURATION(unit, n) before MEASURES", p.Quote(m.Span))
	}
	m.Measures = list(p, func() Item {
		e := p.expr()
		p.expect("AS")
		return Item{e, p.name("a name for the measure")}
	})
	if p.accept("AFTER", "MATCH", "SKIP") && !p.accept("TO", "NEXT", "ROW") {
		p.expected("TO NEXT ROW, the only way to skip")
	}
	p.expect("PATTERN", "(")
	m.Pattern = p.patternChoice()
	p.expect(")")
	if p.accept("DEFINE") {
		m.Defines = list(p, func() Item {
			variable := p.name("a pattern variable")
			p.expect("AS")
			return Item{p.expr(), variable}
		})
	}
	p.expect(")")
	m.Alias = p.alias()
	return m
}

func (p *parser) patternChoice() *Pattern {
	defer p.resume(p.deeper())
	choice := &Pattern{Kind: Choice}
	for more := true; more; more = p.accept("|") {
		sequence := &Pattern{Kind: Sequence}
		for len(sequence.Parts) == 0 || !p.sees("|") && !p.sees(")") {
			sequence.Parts = append(sequence.Parts, p.quantified(p.patternAtom()))
		}
		choice.Parts = append(choice.Parts, sequence)
	}
	return choice
}

func (p *parser) patternAtom() *Pattern {
	switch {
	case p.accept("."):
		return &Pattern{Kind: Variable}
	case p.accept("("):
		group := p.patternChoice()
		p.expect(")")
		return group
	}
	return &Pattern{Kind: Variable, Name: p.name("a pattern variable")}
}

func (p *parser) quantified(atom *Pattern) *Pattern {
	repeat := &Pattern{Kind: Repeat, Parts: []*Pattern{atom}, Max: Unbounded}
	switch start := p.peek(); {
	case p.accept("*"):
	case p.accept("+"):
		repeat.Min = 1
	case p.accept("?"):
		repeat.Max = 1
	case p.accept("{"):
		repeat.Min = p.count("a number of repetitions")
		if !p.accept(",") {
			repeat.Max = repeat.Min
		} else if !p.sees("}") {
			repeat.Max = p.count("a number of repetitions")
		}
		p.expect("}")
		if repeat.Max != Unbounded && repeat.Max < repeat.Min {
			p.Refuse(p.since(start.Span), "in {n,m}, m cannot be less than n")
		}
	default:
		return atom
	}
	return repeat
}
