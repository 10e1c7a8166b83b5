package function

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the function reference")

const referencePath = "../../docs/functions.md"

const referenceHead = `# Functions

<!-- Generated from the table in internal/function: go test ./internal/function -run Reference -update -->

Names match in any letter case. Unless stated otherwise, a NULL argument gives NULL. Text is converted where a function
needs a number or a datetime, a scalar where it needs text, and a float is cut toward zero where it needs a bigint.
A value that does not convert is a run-time error, which sets the event aside as a dead letter.
For functions of your own, see [javascript.md](javascript.md).
`

func reference() string {
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, group := range families {
		fmt.Fprintf(&page, "\n## %s\n\n", group.title)
		if group.preface != "" {
			fmt.Fprintf(&page, "%s\n\n", group.preface)
		}
		page.WriteString("| Function | Type | Result |\n|---|---|---|\n")
		for _, f := range group.functions {
			kind := "varies"
			if f.KeepsKind {
				kind = "as its argument"
			} else if f.Returns != 0 {
				kind = f.Returns.String()
			}
			fmt.Fprintf(&page, "| `%s%s` | %s | %s |\n", f.Name, strings.ReplaceAll(f.Parameters, "|", `\|`), kind, f.Help)
		}
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	if *update {
		must(t, os.WriteFile(referencePath, []byte(reference()), 0o644))
	}
	if page, err := os.ReadFile(referencePath); err != nil || string(page) != reference() {
		t.Errorf("%s is stale (%v): run this test with -update", referencePath, err)
	}
}
