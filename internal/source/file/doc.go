// Package file reads events and reference data from files.
//
// Files is a source.Log, so a query runs over files just as it does over topics. An event's offset is its byte
// position. A file is read in blocks, which are decoded on all cores where the format can find an event's end
// cheaply, and are handed out in order. If events carry a PartitionId, a first pass lists the partitions.
//
// ReadReference reads a file of reference data whole, and ListSnapshots finds the dated versions of one.
package file
