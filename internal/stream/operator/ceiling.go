package operator

import "fmt"

// Ceiling is the most bytes of spilled state that can be in memory at once, or 0 if the disk does not say.
func (a *Account) Ceiling() int {
	if disk, ok := a.budget.Disk.(interface{ Ceiling() int }); ok {
		return disk.Ceiling()
	}
	return 0
}

// CheckLoaded stops the engine, before the system does, if state that cannot be divided has passed the Ceiling.
func (a *Account) CheckLoaded(bytes int) {
	if ceiling := a.Ceiling(); ceiling > 0 && bytes > ceiling {
		a.Check(fmt.Errorf("one key's state, or that of the keys which are stored with it, has to be in memory at once and needs over %d MB there. "+
			"Raise `memory`", ceiling>>20))
	}
}
