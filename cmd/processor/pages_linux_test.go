package main

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatTheBinaryCanGiveBackAreReleased(t *testing.T) {
	const smaps = `00400000-00500000 r-xp 00000000 fe:00 7    /opt/my app/processor
Anonymous:             0 kB
Swap:                  0 kB
00500000-00600000 r--p 00100000 fe:00 7    /opt/my app/processor
Anonymous:             4 kB
Swap:                  0 kB
00600000-00700000 r--p 00200000 fe:00 7    /opt/my app/processor
Anonymous:             0 kB
Swap:                  4 kB
00700000-00800000 rw-p 00300000 fe:00 7    /opt/my app/processor
Anonymous:             0 kB
Swap:                  0 kB
7f000000-7f100000 r--p 00000000 00:00 0
Anonymous:             0 kB
Swap:                  0 kB
`
	if got := untouchedMappings(smaps, "/opt/my app/processor"); !slices.Equal(got, []mapping{{0x400000, 0x500000}}) {
		t.Errorf("got %x", got)
	}
}
