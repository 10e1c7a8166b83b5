package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SaveQuery puts a query in the place of the job's own: in its query_file, or in the job file, whose other lines stay
// as they are. The file keeps its kind of line ending, and is replaced in one step.
func (j *Job) SaveQuery(query string) error {
	text, err := ReadText(j.QueryFile)
	if err != nil {
		return err
	}
	edited := NormalQuery(query)
	if edited == "" {
		return errors.New("the query is empty")
	}
	if absolute, _ := filepath.Abs(j.QueryFile); absolute == j.Path {
		if edited, err = withQuery(strings.ReplaceAll(text, "\r\n", "\n"), edited); err != nil {
			return fmt.Errorf("%s: %w", j.QueryFile, err)
		}
	}
	if strings.Contains(text, "\r\n") {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	return replaceFile(j.QueryFile, edited)
}

// NormalQuery is a query as it reads back after SaveQuery: with line feeds, and one at its end.
func NormalQuery(query string) string {
	if query = strings.TrimRight(strings.ReplaceAll(query, "\r\n", "\n"), " \t\r\n"); query == "" {
		return ""
	}
	return query + "\n"
}

var errNotEditable = errors.New("the query cannot be replaced without disturbing the rest of this file, or has characters that YAML does not take; " +
	"move it to a file of its own, and name that in query_file")

// withQuery replaces the lines of the query setting. It then reads the result back, so that no layout is harmed unnoticed.
func withQuery(text, query string) (string, error) {
	var document yaml.Node
	var want, got map[string]any
	if err := errors.Join(yaml.Unmarshal([]byte(text), &document), yaml.Unmarshal([]byte(text), &want)); err != nil || want == nil {
		return "", errNotEditable
	}
	lines, pairs := slices.Collect(strings.Lines(text)), slices.Collect(slices.Chunk(document.Content[0].Content, 2))
	at := slices.IndexFunc(pairs, func(pair []*yaml.Node) bool { return strings.EqualFold(pair[0].Value, "query") })
	if at < 0 || pairs[at][0].Line > len(lines) {
		return "", errNotEditable
	}
	key, old := pairs[at][0], pairs[at][1]
	margin := strings.Repeat(" ", key.Column-1)
	start, end := key.Line-1, key.Line
	for end < len(lines) && (isBlank(lines[end]) || strings.HasPrefix(lines[end], margin+" ") || strings.HasPrefix(lines[end], "#")) {
		end++
	}
	for end > start+1 && isAfterValue(lines[end-1], old) {
		end--
	}
	block := literalBlock(key, old, query, indentBeyond(margin, lines[start+1:end]))
	edited := strings.Join(slices.Concat(lines[:start], []string{block}, lines[end:]), "")
	want[key.Value] = query
	if err := yaml.Unmarshal([]byte(edited), &got); err != nil || !reflect.DeepEqual(got, want) {
		return "", errNotEditable
	}
	return edited, nil
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// isAfterValue reports whether a line is blank, or a comment of the file's and not the value's last line.
func isAfterValue(line string, value *yaml.Node) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' && !strings.HasSuffix(strings.TrimSpace(value.Value), line)
}

// indentBeyond is how much further than the margin the first of some lines is indented, or else 2.
func indentBeyond(margin string, lines []string) int {
	if first := slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) }); first >= 0 {
		if indent := len(lines[first]) - len(strings.TrimLeft(lines[first], " ")) - len(margin); indent > 0 && indent <= 8 {
			return indent
		}
	}
	return 2
}

// literalBlock writes `query: |` and the query's lines, with the comment that stood beside the old value.
func literalBlock(key, old *yaml.Node, query string, indent int) string {
	margin, stated := strings.Repeat(" ", key.Column-1), ""
	if strings.ContainsAny(strings.TrimLeft(query, "\n")[:1], " \t") { // YAML would take it for part of the indentation
		stated = fmt.Sprint(indent)
	}
	var block strings.Builder
	block.WriteString(strings.TrimRight(fmt.Sprintf("%s%s: |%s %s%s", margin, key.Value, stated, key.LineComment, old.LineComment), " ") + "\n")
	for line := range strings.Lines(query) {
		if line != "\n" {
			block.WriteString(margin + strings.Repeat(" ", indent))
		}
		block.WriteString(line)
	}
	return block.String()
}

// replaceFile writes beside the file that a path leads to, and renames, so that a full disk cannot leave half a job.
func replaceFile(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	// A rename would also replace a file that is read-only.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := old.Stat()
	if err := errors.Join(err, old.Close()); err != nil {
		return err
	}
	fresh, err := os.CreateTemp(filepath.Dir(path), ".tidemark-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(fresh.Name()) }()
	_, err = fresh.WriteString(text)
	if err := errors.Join(err, fresh.Chmod(info.Mode()), fresh.Sync(), fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), path)
}
