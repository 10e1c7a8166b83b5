package file

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/value"
)

// SnapshotFile is a file of reference data, and when it takes effect.
type SnapshotFile struct {
	Path string
	From value.Time
}

var (
	placeholder = regexp.MustCompile(`(?i)\{(date|time)\}`)
	// formatPart matches one unit of a date or time format, or one other character.
	formatPart = regexp.MustCompile(`yyyy|MM?|dd?|HH?|mm?|ss?|.`)
)

// units lists the letters of a format in the order of time.Date's arguments.
const units = "yMdHms"

// ListSnapshots gives the files that match a reference's path, in time order. A path with no {date} or {time}
// gives itself, from value.Beginning. Files whose names hold no valid date are left out.
func ListSnapshots(path, dateFormat, timeFormat string) ([]SnapshotFile, error) {
	if !placeholder.MatchString(path) {
		return []SnapshotFile{{path, value.Beginning}}, nil
	}
	pattern := newPathPattern(filepath.Clean(path), dateFormat, timeFormat)
	if !slices.Contains(pattern.units, 0) {
		return nil, fmt.Errorf("%s: a dated path needs {date}, with a format that holds the year as yyyy", path)
	}
	paths, err := filepath.Glob(pattern.glob)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var snapshots []SnapshotFile
	matcher := regexp.MustCompile("^" + pattern.expression + "$")
	for _, path := range paths {
		if from, ok := pattern.timeOf(matcher.FindStringSubmatch(path)); ok {
			snapshots = append(snapshots, SnapshotFile{path, from})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b SnapshotFile) int { return cmp.Compare(a.From, b.From) })
	return snapshots, nil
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
