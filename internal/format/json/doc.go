// Package json reads JSON events: objects, or arrays of objects, from messages and files.
//
// The scanner checks all of the text, eight bytes at a time where it can, and builds only the values that the query
// reads. Two caches make it quick on events that resemble earlier ones, and neither changes a result. The key tree
// (keys.go) predicts each field's name from the one before it. The template cache (template.go) matches all the
// text between two values at once, on amd64 with vector instructions.
package json
