package job

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxTextBytes is the size of the largest file that ReadText takes.
const MaxTextBytes = 32 << 20

// ReadText reads a file that a person wrote: UTF-8, or UTF-16 with a byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator)), MaxTextBytes+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", fmt.Errorf("%s is not UTF-8 text: save it with the encoding UTF-8", path)
	case err != nil:
		return "", err
	case len(text) > MaxTextBytes:
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, MaxTextBytes>>20)
	}
	return string(text), nil
}
