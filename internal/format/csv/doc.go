// Package csv reads CSV as people and spreadsheets write it. Every value is text.
//
// Reading has two stages. The first finds the delimiter and the header from the first few rows (header.go), passing
// over titles (title.go); where the rows can be read in two ways it names the setting that decides. The second cuts
// each row into cells (row.go). A message is a small file of its own, header included.
package csv
