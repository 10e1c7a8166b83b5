package checkpoint

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// A journal entry, a manifest and the run's metadata are each stored sealed:
//
//	version (1 byte) | checksum (8 bytes) | contents
//
// The checksum is seeded with the version and the entry's sequence number, so an entry in the wrong place
// fails it too. Later versions must keep this frame, so that we can tell them from damage.
const (
	// Format is the version that this release writes.
	Format = 2
	// SealSize is the length of the version and checksum.
	SealSize = 9
)

func checksum(version byte, seq uint64, contents []byte) uint64 {
	return xxh3.HashSeed(contents, seq<<8|uint64(version))
}

// Seal frames contents in this release's format.
func Seal(seq uint64, contents []byte) string { return SealAs(Format, seq, contents) }

// SealAs frames contents as the release that wrote that version did.
func SealAs(version byte, seq uint64, contents []byte) string {
	sealed := append(make([]byte, 0, SealSize+len(contents)), version)
	sealed = binary.BigEndian.AppendUint64(sealed, checksum(version, seq, contents))
	return value.UnsafeText(append(sealed, contents...)).Text()
}

// Unseal checks what Seal wrote; what names it in errors.
func Unseal(what string, seq uint64, text string) (Versioned, error) {
	sealed := []byte(text)
	if len(sealed) < SealSize || binary.BigEndian.Uint64(sealed[1:]) != checksum(sealed[0], seq, sealed[SealSize:]) {
		return Versioned{}, Damaged(what, "its checksum does not match")
	}
	if sealed[0] > Format {
		return Versioned{}, retry.Permanent(fmt.Errorf("%s has format version %d, and this release reads up to version %d; "+
			"run the newer release that wrote it, or %s", what, sealed[0], Format, StartAfresh))
	}
	return Versioned{int(sealed[0]), sealed[SealSize:]}, nil
}

// StartAfresh is the advice of last resort when stored state cannot be used.
const StartAfresh = "run `processor reset` to forget the job's state and start again from the log"

// Damaged gives the permanent error for stored data that fails a check.
func Damaged(what, cause string) error {
	return retry.Permanent(fmt.Errorf("%s is damaged: %s; restore Redis from a backup, or %s", what, cause, StartAfresh))
}
