package checkpoint

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/fault"
	"tidemark/internal/value"
)

// A charter, journal entry or manifest is stored sealed:
//
//	version (1 byte) | checksum (8 bytes) | contents
//
// The checksum is seeded with the version and the entry's sequence number, so an entry in the wrong place
// fails it too. Later versions must keep this frame, so that we can tell them from damage.
const (
	formatVersion = 2
	sealSize      = 9
)

// chunkSize keeps each command short enough not to stall Redis's other clients.
const chunkSize = 1 << 20

func checksum(version byte, seq uint64, contents []byte) uint64 {
	return xxh3.HashSeed(contents, seq<<8|uint64(version))
}

func seal(seq uint64, contents []byte) string {
	sealed := append(make([]byte, 0, sealSize+len(contents)), formatVersion)
	sealed = binary.BigEndian.AppendUint64(sealed, checksum(formatVersion, seq, contents))
	return value.TextOver(append(sealed, contents...)).Text()
}

// unseal checks what seal wrote; what names it in errors.
func unseal(what string, seq uint64, text string) ([]byte, error) {
	sealed := []byte(text)
	if len(sealed) < sealSize || binary.BigEndian.Uint64(sealed[1:]) != checksum(sealed[0], seq, sealed[sealSize:]) {
		return nil, damaged(what, "its checksum does not match")
	}
	if sealed[0] > formatVersion {
		return nil, fault.Permanent(fmt.Errorf("%s has format version %d, and this release reads up to version %d; "+
			"run the newer release that wrote it, or %s", what, sealed[0], formatVersion, startAfresh))
	}
	return sealed[sealSize:], nil
}

const startAfresh = "run `processor reset` to forget the job's state and start again from the log"

func damaged(what, cause string) error {
	return fault.Permanent(fmt.Errorf("%s is damaged: %s; restore Redis from a backup, or %s", what, cause, startAfresh))
}

// manifest describes data that is stored in chunks.
type manifest struct {
	size int
	sum  uint64
}

func manifestOf(data []byte) manifest { return manifest{size: len(data), sum: xxh3.Hash(data)} }

func (m manifest) chunks() int { return (m.size + chunkSize - 1) / chunkSize }

func (m manifest) seal(seq uint64) string {
	var e value.Encoder
	e.Uint(uint64(m.size))
	e.Word(m.sum)
	return seal(seq, e.Bytes)
}

func unsealManifest(what string, seq uint64, sealed string) (manifest, error) {
	contents, err := unseal(what, seq, sealed)
	if err != nil {
		return manifest{}, err
	}
	d := value.Decoder{Bytes: contents}
	m := manifest{size: int(d.Uint()), sum: d.Word()}
	if d.Err() != nil {
		return manifest{}, damaged(what, "its manifest is cut short")
	}
	return m, nil
}
