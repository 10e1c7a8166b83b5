// Package formattest holds what the tests of several formats share: a decoder that prints its rows, and sample data.
package formattest
