//go:build !linux

package disk

import "os"

// check takes any directory for a disk: only on Linux is the temporary one often in memory.
func check(directory string, _ int64) error {
	_, err := os.Stat(directory)
	return err
}
