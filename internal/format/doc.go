// Package format holds the Decoder interface, and what the decoders of all formats share.
//
// A decoder does not build whole events. It is given the paths that the query reads, as a Selection, and fills one
// column for each; all else in a message is passed over. Text points into the message where it can. Records and
// arrays are built in a Memory that is reused for each batch, so decoding allocates nothing for an event. A Budget
// bounds what one message may build.
//
// Each format is a package below this one, which supplies a Parser for messages and a FileReader for files.
// NewDecoders makes a Parser into a Decoder by adding decompression and the limits. Package formats holds the
// table that finds a format by its name.
package format
