// Package nocase finds names in any letter case, as a query and a job file may spell them.
package nocase

import (
	"slices"
	"strings"
)

// IndexBy gives the position of the first item that has the name, or -1.
func IndexBy[T any](items []T, name string, nameOf func(T) string) int {
	return slices.IndexFunc(items, func(item T) bool { return strings.EqualFold(nameOf(item), name) })
}

// Index gives the first position of a name, or -1.
func Index(names []string, name string) int {
	return IndexBy(names, name, func(other string) string { return other })
}

// Contains reports whether the name is among the names.
func Contains(names []string, name string) bool { return Index(names, name) >= 0 }

// Spelling gives a name as the list spells it.
func Spelling(names []string, name string) (string, bool) {
	if at := Index(names, name); at >= 0 {
		return names[at], true
	}
	return "", false
}

// Get gives a map's item for a name, or the zero value. No two of its keys may differ only in letter case.
func Get[T any](items map[string]T, name string) (found T) {
	for other, item := range items {
		if strings.EqualFold(other, name) {
			return item
		}
	}
	return found
}
