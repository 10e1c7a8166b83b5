package disk

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// check says why a directory cannot take spilled state, without writing to it. It must have room for so many bytes.
func check(directory string, room int64) error {
	var system unix.Statfs_t
	if err := unix.Statfs(directory, &system); err != nil {
		return fmt.Errorf("%s cannot be used: %w", directory, err)
	}
	if kind := uint32(system.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is a memory file system", directory)
	}
	if err := unix.Access(directory, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s cannot be written: %w", directory, err)
	}
	if free := system.Bavail * uint64(system.Bsize); free < uint64(room) {
		return fmt.Errorf("%s has only %d MB free", directory, free>>20)
	}
	return nil
}
