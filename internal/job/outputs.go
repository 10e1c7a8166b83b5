package job

import (
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// outputEntry is the output whose block a kind's reader is given.
type outputEntry struct {
	entry
	inputs                 map[string]Input
	provisional, whenEmpty node // a reader sets them if its block has the setting
}

func readOutputs(n node, inputs map[string]Input) map[string]Output {
	outputs := map[string]Output{}
	var claims []claim
	for _, e := range n.entries() {
		output := readOutput(&outputEntry{entry: e, inputs: inputs})
		outputs[e.name] = output
		if output.Redis != nil {
			claims = append(claims, claimsOf(e, output.Redis)...)
		}
	}
	if len(outputs) == 0 && n.isBlock() {
		n.fail("needs at least one output")
	}
	checkClaims(claims)
	return outputs
}

func readOutput(e *outputEntry) (output Output) {
	var keys []string
	for _, kind := range sinkKinds {
		keys = append(keys, kind.key)
	}
	if e.setting.offer("stdout"); !e.isBlock() {
		if !strings.EqualFold(e.text(), "stdout") {
			e.fail("expected stdout, or a block with %s", strings.Join(keys, " or "))
		}
		return Output{Stdout: true}
	}
	s := e.section()
	defer s.close()
	given := slices.DeleteFunc(slices.Clone(sinkKinds), func(kind sinkKind) bool { return s.get(kind.key).absent() })
	stdout := s.get("stdout")
	e.provisional, e.whenEmpty = s.get("provisional"), s.get("when_empty")
	output.DropOnError = s.get("on_error").choice("retry", "drop") == "drop"
	if output.Stdout = stdout.isBlock(); output.Stdout {
		stdout.section().close()
	} else {
		output.Stdout = stdout.boolean() || stdout.yaml != nil && isNull(stdout.yaml)
	}
	switch {
	case len(given) == 1 && !output.Stdout:
		given[0].read(&output, s.get(given[0].key), e)
	case len(given) > 0 || !output.Stdout:
		e.fail("needs exactly one of %s and stdout", strings.Join(keys, ", "))
	}
	output.WhenEmpty = plan.WhenEmpty(e.whenEmpty.choice(string(plan.WhenEmptyDelete), string(plan.WhenEmptyZero)))
	output.Provisional = e.provisional.duration(10*value.Millisecond, value.Day)
	if !e.provisional.absent() && !output.Sink().Traits().TakesProvisional {
		e.provisional.fail("needs a Redis output of type hash or json, where the final result can replace it")
	}
	return output
}
