package job

import (
	"strings"

	"tidemark/internal/objectstore"
)

// readPlace reads where files are read from: a local path, for which there is no storage, or a cloud's URL.
func readPlace(s *section, place node) (path string, storage *objectstore.Options) {
	if text := place.text(); !objectstore.IsURL(text) && !strings.HasPrefix(text, "${") {
		return place.file(), nil
	}
	options := readStorageKeys(s, place)
	switch at, err := objectstore.ParseURL(options.URL); {
	case err != nil: // it has been reported, or waits for a variable
		return place.file(), nil
	case at.Scheme == objectstore.File:
		return at.Path, nil
	}
	return options.URL, &options
}
