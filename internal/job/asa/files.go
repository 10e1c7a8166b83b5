package asa

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"tidemark/internal/job"
)

const maxNesting = 1000

var (
	jsonToken   = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[][{}]`)
	jsonPlace   = regexp.MustCompile(`line \d+, column \d+`)
	rawControls = strings.NewReplacer("\r", "", "\n", `\n`, "\t", `\t`)
)

// ReadJSON reads a JSON file as Azure's tools do, with comments, trailing commas and line breaks inside
// strings, and returns it as standard JSON. An empty file is null.
func ReadJSON(path string) ([]byte, error) {
	text, err := job.ReadText(path)
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(text) == "":
		return []byte("null"), nil
	case json.Valid([]byte(text)):
		return []byte(text), nil
	}
	// hujson takes no raw line breaks, and recurses without limit.
	depth, deepest := 0, 0
	text = jsonToken.ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case '"':
			return rawControls.Replace(token)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		deepest = max(deepest, depth)
		return token
	})
	if deepest > maxNesting {
		return nil, fmt.Errorf("%s nests more than %d levels deep", path, maxNesting)
	}
	standard, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		// The library's message quotes the file, which may hold keys.
		return nil, fmt.Errorf("%s is not valid JSON at %s", path, jsonPlace.FindString(err.Error()))
	}
	return standard, nil
}

// object is a JSON object whose keys match in any letter case.
type object = map[string]any

func readTree(path string) (any, error) {
	data, err := ReadJSON(path)
	if err != nil {
		return nil, err
	}
	return decodeTree(data)
}

func decodeTree(data []byte) (tree any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err
}

// field walks down objects, and gives nil where the path ends early.
func field(tree any, path ...string) any {
	for _, name := range path {
		members, _ := tree.(object)
		var exact bool
		if tree, exact = members[name]; exact {
			continue
		}
		for key, member := range members {
			if strings.EqualFold(key, name) {
				tree = member
			}
		}
	}
	return tree
}

// textOf spells a scalar; anything else is empty.
func textOf(tree any) string {
	switch tree.(type) {
	case nil, object, []any:
		return ""
	}
	return fmt.Sprint(tree)
}

func listOf(tree any) []any {
	list, _ := tree.([]any)
	return list
}

// Locate finds a file that a project names, relative to the first of dirs that holds it. Projects are written on
// Windows: a path may have backslashes or the wrong letter case, or lead into its author's home directory, in
// which case the longest tail of it that exists is taken.
func Locate(path string, dirs ...string) (string, bool) {
	path = strings.ReplaceAll(path, `\`, "/")
	if filepath.IsAbs(path) && isFile(path) {
		return path, true
	}
	parts := slices.DeleteFunc(strings.Split(path, "/"), func(part string) bool { return part == "" })
	elsewhere := strings.HasPrefix(path, "/") || strings.Index(path, ":") == 1
	for ; len(parts) > 0; parts = parts[1:] {
		for _, dir := range dirs {
			if found := descend(dir, parts); isFile(found) {
				return found, true
			}
		}
		if !elsewhere {
			break
		}
	}
	return "", false
}

func descend(dir string, parts []string) string {
	for _, part := range parts {
		if _, err := os.Stat(filepath.Join(dir, part)); err != nil {
			if others := entriesOf(dir, func(name string) bool { return strings.EqualFold(name, part) }); len(others) > 0 {
				part = filepath.Base(others[0])
			}
		}
		dir = filepath.Join(dir, part)
	}
	return dir
}

// entriesOf lists the paths in a folder whose names, in lower case, pass the test.
func entriesOf(dir string, test func(name string) bool) (paths []string) {
	entries, _ := os.ReadDir(dir) // a folder that is not there has no entries
	for _, entry := range entries {
		if test(strings.ToLower(entry.Name())) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func endingIn(suffix string) func(string) bool {
	return func(name string) bool { return strings.HasSuffix(name, suffix) }
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
