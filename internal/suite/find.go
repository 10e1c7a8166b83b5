package suite

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/job"
)

// Load reads the cases at path: a case file, an ASA suite, or a folder, which is searched for both.
// A file that cannot be loaded gives a case with a Problem. Finding nothing is an error.
func Load(path string) (cases []*Case, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return loadFile(path, kindOf(path)), nil
	}
	// With the separator, a link to a folder is followed.
	root := filepath.Clean(path) + string(filepath.Separator)
	err = filepath.WalkDir(root, func(found string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && found != root && holdsNoTests(entry.Name()):
			return filepath.SkipDir
		case !entry.IsDir() && strings.EqualFold(filepath.Ext(found), ".json"):
			if kind := kindOf(found); kind != otherFile {
				cases = append(cases, loadFile(found, kind)...)
			}
		}
		return nil
	})
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("found no case file or testConfig.json in %s", path)
	}
	return cases, err
}

// holdsNoTests is true of hidden folders, and those that tools fill with copies and results.
func holdsNoTests(folder string) bool {
	return strings.HasPrefix(folder, ".") ||
		slices.Contains([]string{"node_modules", "bin", "obj", "localrunoutputs", "asalocalrun"}, strings.ToLower(folder))
}

type fileKind int

const (
	otherFile fileKind = iota
	caseKind
	suiteKind
)

var (
	suiteMark = regexp.MustCompile(`(?s)"testcases"\s*:.*"expectedoutputs"\s*:`)
	caseMarks = []*regexp.Regexp{
		regexp.MustCompile(`"(query|job)"\s*:\s*"`),
		regexp.MustCompile(`"inputs"\s*:\s*\{`),
		regexp.MustCompile(`"expect"\s*:\s*\{|"expect_error"\s*:`),
	}
)

// kindOf tells tests from the data around them. It looks at the text and not the JSON, and two marks of three
// will do, so that a test with a slip in it fails and is not passed over.
func kindOf(path string) fileKind {
	name := strings.ToLower(filepath.Base(path))
	text, _ := job.ReadText(path) // what cannot be read is judged by its name
	if text = strings.ToLower(text); !strings.Contains(text, `"expect`) && !strings.Contains(text, `"inputs"`) {
		text = "" // spares a large sample the patterns
	}
	marks := 0
	for _, mark := range caseMarks {
		if mark.MatchString(text) {
			marks++
		}
	}
	switch {
	case name == "testconfig.json", suiteMark.MatchString(text):
		return suiteKind
	case name == "case.json", strings.HasSuffix(name, ".case.json"), marks >= 2:
		return caseKind
	}
	return otherFile
}

func loadFile(path string, kind fileKind) []*Case {
	var cases []*Case
	var err error
	if kind == suiteKind {
		cases, err = loadSuite(path)
	} else {
		cases = make([]*Case, 1)
		cases[0], err = LoadCase(path)
	}
	if err != nil {
		return []*Case{{Name: path, Problem: err}}
	}
	return cases
}
