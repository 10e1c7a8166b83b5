package checkpoint

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// A run metadata, journal entry or manifest is stored sealed:
//
//	version (1 byte) | checksum (8 bytes) | contents
//
// The checksum is seeded with the version and the entry's sequence number, so an entry in the wrong place
// fails it too. Later versions must keep this frame, so that we can tell them from damage.
const (
	// Format is the version that this release writes.
	Format   = 2
	sealSize = 9
)

// chunkSize keeps each command short enough not to stall Redis's other clients.
const chunkSize = 1 << 20

func checksum(version byte, seq uint64, contents []byte) uint64 {
	return xxh3.HashSeed(contents, seq<<8|uint64(version))
}

func seal(seq uint64, contents []byte) string { return sealAs(Format, seq, contents) }

func sealAs(version byte, seq uint64, contents []byte) string {
	sealed := append(make([]byte, 0, sealSize+len(contents)), version)
	sealed = binary.BigEndian.AppendUint64(sealed, checksum(version, seq, contents))
	return value.UnsafeText(append(sealed, contents...)).Text()
}

// unseal checks what seal wrote; what names it in errors.
func unseal(what string, seq uint64, text string) (Versioned, error) {
	sealed := []byte(text)
	if len(sealed) < sealSize || binary.BigEndian.Uint64(sealed[1:]) != checksum(sealed[0], seq, sealed[sealSize:]) {
		return Versioned{}, damaged(what, "its checksum does not match")
	}
	if sealed[0] > Format {
		return Versioned{}, retry.Permanent(fmt.Errorf("%s has format version %d, and this release reads up to version %d; "+
			"run the newer release that wrote it, or %s", what, sealed[0], Format, startAfresh))
	}
	return Versioned{int(sealed[0]), sealed[sealSize:]}, nil
}

const startAfresh = "run `processor reset` to forget the job's state and start again from the log"

func damaged(what, cause string) error {
	return retry.Permanent(fmt.Errorf("%s is damaged: %s; restore Redis from a backup, or %s", what, cause, startAfresh))
}
