package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxProblemsShown = 20

// document is a job file being read. Readers note problems here and carry on, so that one run shows them all.
type document struct {
	path     string // as the user gave it
	dir      string // absolute
	text     string
	offline  bool
	unset    []string // variables let through because of offline
	problems []problem
	warnings []string
}

type problem struct {
	line int
	text string
}

func (d *document) err() error {
	slices.SortStableFunc(d.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for i, p := range d.problems {
		if i == maxProblemsShown {
			errs = append(errs, fmt.Errorf("and %d more", len(d.problems)-i))
			break
		}
		errs = append(errs, errors.New(p.text))
	}
	return errors.Join(errs...)
}

// root parses the text, which must hold one YAML document.
func (d *document) root() (node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(d.text)); ; {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return node{}, fmt.Errorf("%s is empty: a job needs name, kafka, redis, inputs, outputs and query", d.path)
		case errors.Is(err, io.EOF):
			return node{doc: d, yaml: root, line: root.Line}, nil
		case err != nil:
			return node{}, d.syntaxError(err)
		case isNull(next.Content[0]):
		case root != nil:
			return node{}, fmt.Errorf("%s:%d: a second YAML document starts here, and a file holds one job", d.path, next.Line)
		default:
			root = next.Content[0]
		}
	}
}

var yamlLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxHints recognise the slips behind most of the parser's messages, which name no cause.
var syntaxHints = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t *\w+:`), "is indented with a tab, and YAML takes only spaces"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*(?:[^$\n]\{|\[)[^#"'\n]*\$\{`), `has a variable inside { } or [ ], where it needs quotes: "${NAME}"`},
	{regexp.MustCompile(`(?m)^ *\w+:\x{a0}`), "has a no-break space after its colon, as text copied from a web page may; type a plain space"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\w+: +[*@%` + "`]"), "has a value that starts with *, @, % or `, which needs quotes"},
}

func (d *document) syntaxError(err error) error {
	where, cause := d.path, err.Error()
	if found := yamlLine.FindStringSubmatch(cause); found != nil {
		cause = cause[len(found[0]):]
		where = strings.TrimSuffix(where+":"+found[1], ":")
	}
	// This is the one message in which the parser quotes the file, and a password may start with *.
	if strings.Contains(cause, "unknown anchor") {
		cause = "a value that starts with * names an anchor that is not defined; quote it if it is text"
	}
	for _, hint := range syntaxHints {
		if at := hint.pattern.FindStringIndex(d.text); at != nil {
			cause += fmt.Sprintf("; line %d %s", 1+strings.Count(d.text[:at[0]], "\n"), hint.advice)
		}
	}
	return fmt.Errorf("%s: not valid YAML: %s", where, cause)
}

// indentOf is how far into its lines a value stands that starts after so many lines of the file.
// It is 0 if YAML has rewritten the value's first line.
func (d *document) indentOf(value string, after int) int {
	lines := strings.Split(d.text, "\n")
	for i, line := range strings.Split(value, "\n") {
		if line != "" && after+i < len(lines) {
			return max(strings.LastIndex(lines[after+i], line), 0)
		}
	}
	return 0
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
