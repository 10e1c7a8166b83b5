package revision

import (
	"strings"
	"testing"

	"tidemark/internal/plan"
)

const counts = "SELECT k, COUNT(*) AS n INTO o FROM a TIMESTAMP BY t GROUP BY k, TumblingWindow(minute, 1)"

func side(t *testing.T, query string, adjust func(*plan.Options)) Side {
	t.Helper()
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a", Topic: "a"}}}
	if adjust != nil {
		adjust(&options)
	}
	p, err := plan.Build(query, options)
	if err != nil {
		t.Fatal(err)
	}
	return Side{Plan: p, Appends: make([]bool, len(p.Outputs))}
}

func TestWhatAnEditKeeps(t *testing.T) {
	keyed := func(o *plan.Options) { o.Inputs[0].PartitionKey = "k" }
	spread := func(o *plan.Options) { o.Repartition = 2 }
	const twice = "WITH c AS (SELECT k, COUNT(*) AS n FROM a TIMESTAMP BY t GROUP BY k, TumblingWindow(minute, 1)) SELECT k, MAX(n) AS m INTO o FROM c GROUP BY k, TumblingWindow(hour, 1)"
	for name, c := range map[string]struct {
		old, next Side
		fates     string
		level     bool
	}{
		"alias":           {side(t, counts, nil), side(t, strings.Replace(counts, "AS n", "AS m", 1), nil), "kept changed", false},
		"aggregate":       {side(t, counts, nil), side(t, strings.Replace(counts, "AS n", "AS n, MAX(v) AS m", 1), nil), "rebuilt changed", false},
		"window":          {side(t, counts, nil), side(t, strings.Replace(counts, "1)", "2)", 1), nil), "rebuilt dropped changed", false},
		"later window":    {side(t, twice, nil), side(t, strings.Replace(twice, "hour", "day", 1), nil), "kept rebuilt dropped changed", false},
		"output renamed":  {side(t, counts, nil), side(t, strings.Replace(counts, "INTO o", "INTO p", 1), nil), "kept added dropped", false},
		"keys spread":     {side(t, counts, nil), side(t, counts, spread), "shape rebuilt kept", false},
		"keys come back":  {side(t, counts, spread), side(t, counts, nil), "shape kept kept", false},
		"tasks are mixed": {side(t, counts, keyed), side(t, counts, nil), "shape kept kept", true},
	} {
		change := Compare(c.old, c.next, Facts{})
		var fates []string
		for line := range strings.Lines(change.String()) {
			fates = append(fates, strings.Fields(line)[0])
		}
		if got := strings.Join(fates, " "); got != c.fates || change.NeedsOneCutTime() != c.level || change.Obstacle() != nil {
			t.Errorf("%s: want %s and one cut time %t, got %t and %v:\n%s", name, c.fates, c.level, change.NeedsOneCutTime(), change.Obstacle(), change)
		}
	}
}

func TestEditsThatCannotBeExactAreRefused(t *testing.T) {
	over := side(t, strings.Replace(counts, "BY t", "BY t OVER k", 1), nil)
	appending := side(t, counts, func(o *plan.Options) { o.Inputs[0].PartitionKey = "k" })
	appending.Appends[0] = true
	for want, change := range map[string]*Change{
		"a time of its own":    Compare(over, side(t, counts, nil), Facts{}),
		"Remove partition_key": Compare(appending, appending, Facts{KeysMoved: true}),
		"to output o twice":    Compare(appending, side(t, counts, nil), Facts{KeysMoved: true}),
		"running results":      Compare(side(t, counts, nil), side(t, "SELECT k, COUNT(*) AS n INTO o FROM a TIMESTAMP BY t OVER k GROUP BY k", nil), Facts{}),
	} {
		if err := change.Obstacle(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if err := Compare(over, side(t, strings.Replace(counts, "INTO o", "INTO p", 1), nil), Facts{}).Obstacle(); err != nil {
		t.Errorf("the remedy does not work: %v", err)
	}
}
