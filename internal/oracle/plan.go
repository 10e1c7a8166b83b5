package oracle

import "tidemark/internal/plan"

// Options describes the scenario's inputs to the planner.
func (s *Scenario) Options() plan.Options {
	options := plan.Options{Broker: true, IncludesStart: s.IncludesStart, Retain: s.Retain, TimeZone: s.TimeZone, References: []string{"r"}}
	for _, name := range []string{"a", "b"}[:s.Inputs] {
		options.Inputs = append(options.Inputs, plan.InputOptions{Name: name})
	}
	if s.DeduplicateWithin != 0 {
		options.Inputs[0].DeduplicateBy, options.Inputs[0].DeduplicateWithin = []string{"k", "g"}, s.DeduplicateWithin
	}
	if s.WhenEmpty != "" {
		options.WhenEmpty = map[string]plan.WhenEmpty{"output": plan.WhenEmpty(s.WhenEmpty)}
	}
	return options
}
