package task

import "testing"

func TestIDsKeepTheirStoredNames(t *testing.T) {
	for name, want := range map[string]ID{
		"all": {}, "p3": {Kind: Partitioned, Partition: 3}, "s1.30": {Kind: Sender, Input: 1, Partition: 30}, "r2": {Kind: Receiver, Partition: 2}, "g": {Kind: Gatherer},
	} {
		if got, err := ParseID(name); got != want || err != nil || want.String() != name {
			t.Errorf("%s reads as %#v, %v; it is spelled %s", name, got, err, want)
		}
	}
	for _, name := range []string{"", "p", "s1", "r2x", "p03", "hourly.0"} {
		if _, err := ParseID(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
