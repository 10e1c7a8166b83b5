//go:build invariants

package invariants

// On reports whether the checks are built in.
const On = true
