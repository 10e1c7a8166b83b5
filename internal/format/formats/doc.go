// Package formats is the table of formats, and the way to get a decoder or a file reader from an input's options.
//
// To add a format, write a package beside this one with a format.Compiler and a format.FileCompiler, and give it
// an entry in table. The job file's choices, the default for a file's extension and the advice for data in the
// wrong format all follow from the entry.
package formats
