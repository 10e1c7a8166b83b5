package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/plan"
)

// These tests hold the pages to the product, as a reader who copies from them would.

const repository = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

// passage is a part of a page.
type passage struct{ page, language, text string }

func (p passage) fail(t *testing.T, err error) {
	t.Helper()
	t.Errorf("%s: %v\nin: %s", p.page, err, p.text)
}

// readManual gives each page's text outside its fenced blocks, and the blocks.
func readManual(t *testing.T) (prose, blocks []passage) {
	for _, pattern := range []string{"*.md", "docs/*.md", "configs/*.md", "bench/*.md", "deploy/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(repository, pattern)) // the patterns are well formed
		for _, page := range pages {
			text, err := job.ReadText(page)
			if err != nil {
				t.Fatal(err)
			}
			prose = append(prose, passage{page: page, text: fencedBlock.ReplaceAllString(text, "")})
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				blocks = append(blocks, passage{page, block[1], block[2]})
			}
		}
	}
	return prose, blocks
}

func blocksIn(t *testing.T, language string) []passage {
	_, blocks := readManual(t)
	if blocks = slices.DeleteFunc(blocks, func(block passage) bool { return block.language != language }); len(blocks) == 0 {
		t.Fatalf("the pages have no %s blocks", language)
	}
	return blocks
}

func TestManualJobsLoad(t *testing.T) {
	for _, block := range blocksIn(t, "yaml") {
		if err := loadExample(block.text, t.TempDir()); err != nil {
			block.fail(t, err)
		}
	}
}

// restOfJob completes an example that shows only some of the top-level keys.
var restOfJob = map[string]string{
	"name": "example", "kafka": "localhost:9092", "redis": "redis://localhost", "inputs": "{in: in}", "outputs": "{output: stdout}", "query": "SELECT * FROM in",
}

func completeExample(text string) string {
	for _, key := range slices.Sorted(maps.Keys(restOfJob)) {
		if !regexp.MustCompile("(?m)^" + key + "(_file)?:").MatchString(text) {
			text += fmt.Sprintf("%s: %s\n", key, restOfJob[key])
		}
	}
	return text
}

// namedFile finds the files that loading a job reads.
var namedFile = regexp.MustCompile(`[\w-]+\.(js|asaql|sql|proto|avsc|pem|key)\b`)

func loadExample(text, dir string) error {
	var given map[string]any
	if err := yaml.Unmarshal([]byte(text), &given); err != nil {
		return err
	}
	for _, foreign := range []string{"apiVersion", "services", "groups", "scrape_configs", "rule_files"} {
		if given[foreign] != nil {
			return nil
		}
	}
	files, whole := map[string]string{}, given["query"] != nil && given["inputs"] != nil && given["outputs"] != nil
	for _, name := range namedFile.FindAllString(text, -1) {
		files[name] = "stand-in"
	}
	files["job.yaml"] = completeExample(text)
	if err := validateJob(files["job.yaml"]); err != nil {
		return fmt.Errorf("the schema refuses it: %w", err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	loaded, err := job.LoadOffline(filepath.Join(dir, "job.yaml"))
	if err == nil && whole {
		_, err = app.Prepare(loaded)
	}
	return err
}

var wholeQuery = regexp.MustCompile(`^(\s|--.*\n)*(SELECT|WITH|CREATE)\b`)

func TestManualQueriesPlan(t *testing.T) {
	planned := 0
	for _, block := range blocksIn(t, "sql") {
		if wholeQuery.MatchString(block.text) && !strings.Contains(block.text, "...") {
			planned++
			if _, err := plan.Build(block.text, plan.Options{Bare: true, Broker: true}); err != nil {
				block.fail(t, err)
			}
		}
	}
	if planned == 0 {
		t.Error("the pages have no whole query")
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestManualLinksResolve(t *testing.T) {
	prose, _ := readManual(t)
	anchors := map[string]bool{}
	for _, p := range prose {
		for _, title := range heading.FindAllStringSubmatch(p.text, -1) {
			anchors[p.page+"#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
		}
	}
	for _, p := range prose {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.text, ""), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := p.page
			if file != "" {
				target = filepath.Join(filepath.Dir(p.page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s: the link to %s leads nowhere", p.page, found[1])
			}
		}
	}
}
