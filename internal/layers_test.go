// Package internal_test holds the direction of imports between the packages below it.
package internal_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers places every package. A package may import those of its own layer and of the layers that it uses, and no
// others. A name that ends in /... includes the packages below it, and the longest name that matches wins.
// Test files may import anything.
var layers = map[string]struct{ packages, uses string }{
	"basics":  {"credential fields invariants nocase ratelog record retry suggest value", ""},
	"formats": {"format/...", "basics"},

	// The query and its engine do no I/O, so they use no connection and no connector.
	"language":  {"sql function/... matchrecognize plan/...", "basics formats"},
	"state":     {"stream/container/... stream/state/...", "basics"},
	"operators": {"stream/operator/... stream/shuffle/...", "basics language state"},
	"engine":    {"stream", "basics language state operators"},
	"oracle":    {"oracle", "basics language"},
	"migration": {"migrate", "basics language state"},

	// Connectors know nothing of the job file, the planner or the JavaScript VM.
	"connections": {"cloudlogin/... kafkaconn/... objectstore/... redisconn/...", "basics"},
	"connectors":  {"assign checkpoint/... disk savepoint sink/... source/...", "basics formats state connections"},

	"job":     {"job/...", "basics formats language connections connectors"},
	"runtime": {"refdata table/... revision task trigger", "basics formats language state operators engine migration connections connectors job"},
	"app":     {"app/...", "basics formats language state operators engine connections connectors job runtime"},
	"tools":   {"demo dev monitor/... starter suite/...", "basics formats language operators engine connections connectors job runtime app"},
}

// layerOf gives "" for a package that the table does not place.
func layerOf(pkg string) (found string) {
	longest := 0
	for name, layer := range layers {
		for pattern := range strings.FieldsSeq(layer.packages) {
			root, tree := strings.CutSuffix(pattern, "/...")
			if (pkg == root || tree && strings.HasPrefix(pkg, root+"/")) && len(root) > longest {
				found, longest = name, len(root)
			}
		}
	}
	return found
}

func TestImportsFollowTheLayers(t *testing.T) {
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == "." {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if sources, err := filepath.Glob(filepath.Join(dir, "*.go")); err != nil || len(sources) == 0 {
			return err
		}
		pkg, err := build.ImportDir(dir, 0)
		if err == nil {
			checkImports(t, filepath.ToSlash(dir), pkg.Imports)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkImports(t *testing.T, pkg string, imports []string) {
	own := layerOf(pkg)
	if own == "" {
		t.Errorf("%s is in no layer; add it to the table", pkg)
		return
	}
	for _, path := range imports {
		other, ours := strings.CutPrefix(path, "tidemark/internal/")
		if layer := layerOf(other); ours && layer != own && !slices.Contains(strings.Fields(layers[own].uses), layer) {
			t.Errorf("%s (%s) may not import %s (%s)", pkg, own, other, layer)
		}
	}
}
