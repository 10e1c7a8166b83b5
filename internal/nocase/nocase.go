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

// Key gives a name as a map spells it, or else the name itself. No two keys may differ only in letter case.
func Key[T any](items map[string]T, name string) string {
	for key := range items {
		if strings.EqualFold(key, name) {
			return key
		}
	}
	return name
}
