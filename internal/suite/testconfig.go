package suite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/job/asa"
	"tidemark/internal/nocase"
)

// testConfig is the testConfig.json of ASA's test runner.
type testConfig struct {
	Script    string
	TestCases []testCase
}

type testCase struct {
	Name            string
	Inputs          []struct{ InputAlias, Type, Format, FilePath string }
	ExpectedOutputs []struct {
		OutputAlias, FilePath string
		Required              *bool
		IgnoreFields          []string
	}
}

// loadSuite reads ASA's tests. As in its local runs, no ordering rule applies.
func loadSuite(path string) ([]*Case, error) {
	var config testConfig
	if err := readInto(path, &config); err != nil {
		return nil, err
	}
	if len(config.TestCases) == 0 {
		return nil, errors.New("the suite has no TestCases")
	}
	dir := filepath.Dir(path)
	project, err := findProject(config.Script, dir)
	if err != nil {
		return nil, err
	}
	var cases []*Case
	sole := project.SoleOutput()
	dirs := []string{dir, filepath.Dir(project.QueryFile)}
	for i, test := range config.TestCases {
		c := &Case{Name: path + ": " + cmp.Or(test.Name, fmt.Sprint("case ", i+1)), Query: project.Query}
		c.Options.File, c.Options.Scripts = project.QueryFile, project.Scripts
		c.Options.CompatibilityLevel, _ = project.Level()
		c.Problem = errors.Join(test.supply(c, project, dirs...), test.expect(c, project, dirs...))
		if _, expected := c.Expect[nocase.Key(c.Expect, sole)]; expected && sole != "" {
			c.Options.Outputs = []string{sole}
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// findProject follows Script if it leads anywhere, for it is often stale. Otherwise the project is the one
// around the tests, or the only one beside them.
func findProject(script, dir string) (project *asa.Definition, err error) {
	parent := filepath.Join(dir, "..")
	around := append(asa.ProjectsIn(dir), asa.ProjectsIn(parent)...)
	if len(around) == 0 {
		siblings, _ := os.ReadDir(parent) // with none, Script must do
		for _, sibling := range siblings {
			around = append(around, asa.ProjectsIn(filepath.Join(parent, sibling.Name()))...)
		}
	}
	dirs := []string{dir, parent}
	for _, path := range around {
		dirs = append(dirs, filepath.Dir(path))
	}
	queryFile, found := asa.Locate(script, dirs...)
	switch {
	case !found && len(around) != 1:
		return nil, fmt.Errorf("the Script %q is not there, and no single project lies around or beside %s", script, dir)
	case !found:
		return asa.ReadProject(around[0])
	}
	if project, err = asa.ReadProject(cmp.Or(append(asa.ProjectsIn(filepath.Dir(queryFile)), queryFile)...)); err != nil {
		return nil, err
	}
	project.QueryFile = queryFile
	project.Query, err = job.ReadText(queryFile)
	return project, err
}

// supply gives the case its events. An input of the project that the test leaves out is empty.
func (t testCase) supply(c *Case, project *asa.Definition, dirs ...string) error {
	c.Inputs, c.References = map[string]Data{}, map[string]Data{}
	streams, references := project.Sources()
	for _, name := range streams {
		c.Inputs[name] = Data{}
	}
	for _, name := range references {
		c.References[name] = Data{}
	}
	for _, input := range t.Inputs {
		path, err := locate(input.FilePath, dirs...)
		if err != nil {
			return fmt.Errorf("the input %s: %w", input.InputAlias, err)
		}
		_, wasReference := c.References[nocase.Key(c.References, input.InputAlias)]
		delete(c.Inputs, nocase.Key(c.Inputs, input.InputAlias))
		delete(c.References, nocase.Key(c.References, input.InputAlias))
		data := Data{Path: path, Format: format.Options{Name: strings.ToLower(input.Format)}}
		if strings.Contains(strings.ToLower(input.Type), "reference") || input.Type == "" && wasReference {
			c.References[input.InputAlias] = data
		} else {
			c.Inputs[input.InputAlias] = data
		}
	}
	return nil
}

func (t testCase) expect(c *Case, project *asa.Definition, dirs ...string) error {
	c.Expect = map[string]Expected{}
	level, stated := project.Level()
	for _, output := range t.ExpectedOutputs {
		if output.Required != nil && !*output.Required {
			continue
		}
		expected := Expected{Ignore: output.IgnoreFields, LowerNames: level.LowersNames() || !stated}
		path, err := locate(output.FilePath, dirs...)
		if err == nil {
			expected.Rows, err = readRows(path)
		}
		if err != nil {
			return fmt.Errorf("the rows expected of %s: %w", output.OutputAlias, err)
		}
		c.Expect[output.OutputAlias] = expected
	}
	return nil
}
