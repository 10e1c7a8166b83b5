package container

import "unsafe"

// Allocated rounds a small object up as Go's allocator does.
func Allocated(bytes int) int {
	if bytes <= 24 {
		return (bytes + 7) &^ 7
	}
	return (bytes + 15) &^ 15
}

// ObjectBytes is the size of an object, without what it points to.
func ObjectBytes[T any](object *T) int { return Allocated(int(unsafe.Sizeof(*object))) }

// SliceBytes is the size of a slice's array, without what its items point to.
func SliceBytes[T any](items []T) int { return Allocated(cap(items) * int(unsafe.Sizeof(items[0]))) }

// MapBytes is the size of a map that has held up to about most entries. Go's maps double, and never shrink.
func MapBytes[K comparable, V any](m map[K]V, most int) int {
	const header, smallest = 48, 8
	var slot struct {
		key   K
		value V
	}
	if most = max(most, len(m)); most == 0 {
		return header
	}
	return header + max(most*3/2, smallest)*(1+int(unsafe.Sizeof(slot)))
}
