package main

import (
	"bufio"
	"fmt"
	"math"
	"os"

	"github.com/zeebo/xxh3"

	"tidemark/internal/format/json"
	"tidemark/internal/value"
)

// fileDigest sums up a file of JSON lines, whatever their order. Engines round floats differently, so numbers are not
// hashed. Each is weighted by the hash of its name and of the rest of its row, which ties it to its place.
type fileDigest struct {
	rows    int
	hashes  uint64
	numbers float64
}

func (d fileDigest) equals(other fileDigest) bool {
	return d.rows == other.rows && d.hashes == other.hashes && math.Abs(d.numbers-other.numbers) <= 1e-11*math.Abs(d.numbers)
}

func digestFile(path string) (d fileDigest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		row, err := json.Parse(lines.Bytes())
		if err != nil {
			return d, fmt.Errorf("%s: %w", path, err)
		}
		hash, numbers := digestValue(row, 0)
		d.rows, d.hashes, d.numbers = d.rows+1, d.hashes+hash, d.numbers+numbers*weightOf(hash)
	}
	return d, lines.Err()
}

// weightOf lies from 1 to 2.
func weightOf(hash uint64) float64 { return 1 + float64(hash)/(1<<64) }

func digestValue(v value.Value, place uint64) (hash uint64, numbers float64) {
	switch v.Kind() {
	case value.KindRecord:
		for _, field := range v.Fields() {
			h, n := digestValue(field.Value, xxh3.HashStringSeed(field.Name, place))
			hash, numbers = hash+h, numbers+n
		}
		return xxh3.HashSeed(nil, hash), numbers
	case value.KindBigint:
		return place, float64(v.Bigint()) * weightOf(place)
	case value.KindFloat:
		return place, v.Float() * weightOf(place)
	}
	if t, ok := value.ParseTime(v.Text()); ok { // the engines spell datetimes differently
		v = value.Datetime(t)
	}
	return xxh3.HashStringSeed(v.String(), place), 0
}
