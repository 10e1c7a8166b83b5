// Package json reads JSON.
package json

import "tidemark/internal/format"

// Parse reads one JSON value of any type.
var Parse = format.ParseJSON
