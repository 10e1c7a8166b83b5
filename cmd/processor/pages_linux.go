package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// releaseStartupPages unmaps the binary's read-only pages, of which the kernel maps back those that are used again.
// Every library runs its initialisers, whether or not the job uses it, and that leaves about 10 MB of code resident.
// If it fails, those only stay.
func releaseStartupPages() {
	binary, _ := os.Executable()
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range untouchedMappings(string(smaps), binary) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.start, m.end-m.start, syscall.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// untouchedMappings lists a file's read-only mappings that are the same as the file. One in which the loader has put
// addresses has pages of its own, in memory or swapped out, and would lose them.
func untouchedMappings(smaps, file string) (all []mapping) {
	var m mapping
	untouched := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
			untouched = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+file+"\n")
		case fields[0] == "Anonymous:":
			untouched = untouched && fields[1] == "0"
		case fields[0] == "Swap:" && untouched && fields[1] == "0": // it follows Anonymous
			all = append(all, m)
		}
	}
	return all
}
