package files

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"unicode"

	"tidemark/internal/value"
)

var (
	placeholder = regexp.MustCompile(`(?i)\{(date|time)\}`)
	timeUnit    = regexp.MustCompile(`yyyy|YYYY|MM?|dd?|DD?|HH?|mm?`)
)

// folderAt gives the folder of the rows of one minute. Nothing else of a row has a part in it.
func (o *Options) folderAt(at value.Time) string {
	t := at.Go().UTC()
	units := map[byte]int{'y': t.Year(), 'Y': t.Year(), 'M': int(t.Month()), 'd': t.Day(), 'D': t.Day(), 'H': t.Hour(), 'm': t.Minute()}
	return placeholder.ReplaceAllStringFunc(o.Path, func(name string) string {
		format := o.TimeFormat
		if strings.EqualFold(name, "{date}") {
			format = o.DateFormat
		}
		return timeUnit.ReplaceAllStringFunc(format, func(unit string) string { return fmt.Sprintf("%0*d", len(unit), units[unit[0]]) })
	})
}

// CheckTimeFormat refuses a format for {date} or {time} that has letters of no unit.
func CheckTimeFormat(format string) error {
	if strings.ContainsFunc(timeUnit.ReplaceAllString(format, ""), unicode.IsLetter) {
		return errors.New("expected yyyy, MM, dd, HH and mm, with signs such as - or / between them")
	}
	return nil
}

// CheckPath refuses a path that is not a folder below the URL.
func (o *Options) CheckPath() error {
	switch folder := o.folderAt(value.UnixEpoch); {
	case strings.ContainsAny(folder, "{}"):
		return errors.New("only {date} and {time} can stand in braces; to split rows by a column, give each value an output")
	case o.Path != "" && (!fs.ValidPath(folder) || folder == "." || strings.Contains(folder, `\`) || strings.ContainsFunc(folder, unicode.IsControl)):
		return errors.New(`expected a folder below the url, such as logs/{date}, with no \ and no part that is empty, "." or ".."`)
	case strings.HasPrefix(folder+"/", stagingRoot):
		return errors.New(stagingRoot + " is where the rows of open files are kept")
	}
	return nil
}
