package file

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/objectstore"
	"tidemark/internal/value"
)

// SnapshotFile is a file of reference data, and when it takes effect.
type SnapshotFile struct {
	Path    string
	From    value.Time
	Version string // of an object; "" for a local file
}

var (
	placeholder = regexp.MustCompile(`(?i)\{(date|time)\}`)
	// formatPart matches one unit of a date or time format, or one other character.
	formatPart = regexp.MustCompile(`yyyy|MM?|dd?|HH?|mm?|ss?|.`)
)

// units lists the letters of a format in the order of time.Date's arguments.
const units = "yMdHms"

// ListSnapshots gives the files that match a reference's path, in time order. A path with no {date} or {time}
// gives itself, from value.Beginning. Files whose names hold no valid date are left out. The store is nil for local files.
func ListSnapshots(ctx context.Context, store *objectstore.Store, path, dateFormat, timeFormat string) ([]SnapshotFile, error) {
	switch dated := placeholder.MatchString(path); {
	case store == nil && !dated:
		return []SnapshotFile{{Path: path, From: value.Beginning}}, nil
	case store == nil:
		path = filepath.Clean(path)
	case !dated:
		object, err := store.Stat(ctx, path)
		return []SnapshotFile{{path, value.Beginning, object.Version}}, err
	}
	pattern := newPathPattern(path, dateFormat, timeFormat)
	if !slices.Contains(pattern.units, 0) {
		return nil, fmt.Errorf("%s: a dated path needs {date}, with a format that holds the year as yyyy", path)
	}
	candidates, err := pattern.candidates(ctx, store, path)
	if err != nil {
		return nil, err
	}
	var snapshots []SnapshotFile
	matcher := regexp.MustCompile("^" + pattern.expression + "$")
	for _, file := range candidates {
		if from, ok := pattern.timeOf(matcher.FindStringSubmatch(file.Name)); ok {
			snapshots = append(snapshots, SnapshotFile{file.Name, from, file.Version})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b SnapshotFile) int { return cmp.Compare(a.From, b.From) })
	return snapshots, nil
}

func (p *pathPattern) candidates(ctx context.Context, store *objectstore.Store, path string) (files []objectstore.Object, err error) {
	if store != nil {
		return store.List(ctx, placeholder.Split(path, 2)[0])
	}
	paths, err := filepath.Glob(p.glob)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, path := range paths {
		files = append(files, objectstore.Object{Name: path})
	}
	return files, nil
}

// pathPattern finds candidates with a glob, and reads their times with a regular expression.
type pathPattern struct {
	glob, expression string
	units            []int // for each group of the expression, a position in the constant units
}

func newPathPattern(path, dateFormat, timeFormat string) *pathPattern {
	p := &pathPattern{}
	placeholders := placeholder.FindAllString(path, -1)
	for i, literal := range placeholder.Split(path, -1) {
		p.addLiteral(literal)
		if i == len(placeholders) {
			break
		}
		if strings.EqualFold(placeholders[i], "{date}") {
			p.addFormat(strings.NewReplacer("Y", "y", "D", "d").Replace(cmp.Or(dateFormat, "yyyy-MM-dd")))
		} else {
			p.addFormat(cmp.Or(timeFormat, "HH-mm"))
		}
	}
	return p
}

var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `\\`)

func (p *pathPattern) addLiteral(text string) {
	p.glob += globEscaper.Replace(text)
	p.expression += regexp.QuoteMeta(text)
}

func (p *pathPattern) addFormat(format string) {
	for _, part := range formatPart.FindAllString(format, -1) {
		unit := strings.IndexByte(units, part[0])
		if unit < 0 || part == "y" {
			p.addLiteral(part)
			continue
		}
		p.glob += "*"
		p.expression += fmt.Sprintf(`(\d{%d,%d})`, len(part), max(len(part), 2))
		p.units = append(p.units, unit)
	}
}

func (p *pathPattern) timeOf(match []string) (value.Time, bool) {
	if match == nil {
		return 0, false
	}
	parts := [len(units)]int{1: 1, 2: 1}
	for i, unit := range p.units {
		parts[unit], _ = strconv.Atoi(match[i+1]) // the group holds only digits
	}
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC)
	return value.TimeOf(t), parts == [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()}
}
