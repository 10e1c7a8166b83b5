package asa

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// settings is the bag of one job, input, output or function. Paths leave out the levels in which projects and
// templates differ, so that EventHubProperties.EventHubName and properties.datasource.properties.eventHubName
// are both datasource.eventHubName.
type settings struct {
	name   string
	values map[string]*setting // by path, in lower case
	doubts []string            // what was asked for and could not be worked out
}

type setting struct {
	path, text string
	taken      bool
}

func newSettings(tree any) *settings {
	s := &settings{values: map[string]*setting{}}
	s.add("", tree)
	s.name = s.peek("name")
	s.ignore("name", "id", "etag", "scriptType", "apiVersion", "dependsOn", "location", "condition", "comments")
	return s
}

func (s *settings) add(path string, tree any) {
	switch tree := tree.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			switch lower := strings.ToLower(key); {
			case lower == "properties":
				s.add(path, tree[key])
			case path == "" && strings.HasSuffix(lower, "properties"):
				s.add("datasource", tree[key])
			default:
				s.add(strings.TrimPrefix(path+"."+key, "."), tree[key])
			}
		}
	case []any:
		for _, item := range tree {
			s.add(path, item)
		}
	default:
		if text := trimmed(path, textOf(tree)); text != "" && s.values[strings.ToLower(path)] == nil {
			s.values[strings.ToLower(path)] = &setting{path: path, text: text}
		}
	}
}

// trimmed drops stray spaces, except from the settings in which they count.
func trimmed(path, text string) string {
	if mentions(path, "delimiter", "query", "script") {
		return text
	}
	return strings.TrimSpace(text)
}

// peek is the first of the paths that is set.
func (s *settings) peek(paths ...string) string {
	for _, path := range paths {
		if found := s.values[strings.ToLower(path)]; found != nil {
			return found.text
		}
	}
	return ""
}

// take is peek for a value that goes into the job file. One that could not be worked out is noted, and empty.
func (s *settings) take(paths ...string) string {
	text := s.peek(paths...)
	s.ignore(paths...)
	if why := doubtsIn(text); why != "" {
		s.doubts = append(s.doubts, fmt.Sprintf("Check the setting that stands for %s. %s", paths[0], why))
		return ""
	}
	return text
}

// ignore marks settings as dealt with.
func (s *settings) ignore(paths ...string) {
	for _, path := range paths {
		if found := s.values[strings.ToLower(path)]; found != nil {
			found.taken = true
		}
	}
}

// rest names the settings that nothing took. Their values are never shown: some are keys.
func (s *settings) rest() (paths []string) {
	for _, found := range s.values {
		if !found.taken {
			paths = append(paths, strings.TrimPrefix(found.path, "datasource."))
		}
	}
	slices.Sort(paths)
	return paths
}
