package asa

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/job"
)

// manifest is what a project file lists.
type manifest struct {
	name    string
	queries []string // the likeliest first
	files   []listedFile
}

type listedFile struct {
	Path string `xml:"Include,attr"`
	Kind string `xml:"SubType"`
}

func isProjectFile(name string) bool {
	return name == "asaproj.json" || strings.HasSuffix(name, ".asaproj")
}

// ProjectsIn lists the project files in a folder. Build tools write an .asaproj beside asaproj.json, which then stands for both.
func ProjectsIn(dir string) []string {
	if path, ok := Locate("asaproj.json", dir); ok {
		return []string{path}
	}
	return entriesOf(dir, isProjectFile)
}

// ReadProject reads a project from its project file or, if it has none, from its query file.
func ReadProject(path string) (*Definition, error) {
	listed, err := readManifest(path)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	queryFile, err := listed.findQuery(dir)
	if err != nil {
		return nil, err
	}
	d := &Definition{Name: cmp.Or(listed.name, stem(queryFile)), QueryFile: queryFile, source: filepath.Base(path), config: newSettings(nil)}
	if d.Query, err = job.ReadText(queryFile); err != nil {
		return nil, err
	}
	for _, file := range d.configFiles(listed, dir) {
		if err := d.addFile(file, dir); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func readManifest(path string) (listed manifest, err error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".asaproj":
		return readMSBuild(path)
	case ".json":
		tree, err := readTree(path)
		listed = manifest{name: textOf(field(tree, "name")), queries: []string{textOf(field(tree, "startFile"))}}
		for _, entry := range listOf(field(tree, "configurations")) {
			listed.files = append(listed.files, listedFile{textOf(field(entry, "filePath")), textOf(field(entry, "subType"))})
		}
		return listed, err
	}
	return manifest{queries: []string{filepath.Base(path)}}, nil
}

func readMSBuild(path string) (manifest, error) {
	text, err := job.ReadText(path)
	if err != nil {
		return manifest{}, err
	}
	var project struct {
		StartFiles []string     `xml:"PropertyGroup>StartFile"`
		Scripts    []listedFile `xml:"ItemGroup>Script"`
		Files      []listedFile `xml:"ItemGroup>Configure"`
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if err := decoder.Decode(&project); err != nil {
		return manifest{}, fmt.Errorf("%s is not a Visual Studio project: %w", path, err)
	}
	listed := manifest{name: stem(path), files: project.Files}
	for _, script := range project.Scripts {
		listed.queries = append(listed.queries, script.Path)
	}
	listed.queries = append(listed.queries, project.StartFiles...)
	return listed, nil
}

func (m manifest) findQuery(dir string) (string, error) {
	for _, query := range m.queries {
		if path, ok := Locate(query, dir); ok {
			return path, nil
		}
	}
	if queries := entriesOf(dir, endingIn(".asaql")); len(queries) == 1 {
		return queries[0], nil
	}
	return "", fmt.Errorf("the query %q that the project names is not in %s, and no single .asaql file there could stand for it", cmp.Or(m.queries...), dir)
}

// configFiles lists the files that the project names and then, as its list is often stale, those in the usual places.
func (d *Definition) configFiles(listed manifest, dir string) (files []listedFile) {
	for _, file := range listed.files {
		if path, ok := Locate(file.Path, dir); ok {
			if isFile(path + ".json") { // a function's settings, which lead to its script
				path += ".json"
			}
			files = append(files, listedFile{path, file.Kind})
		} else {
			d.todo("The project lists the file %s, which is missing.", file.Path)
		}
	}
	usual := entriesOf(dir, endingIn("jobconfig.json"))
	for _, folder := range []string{"Inputs", "Outputs", "Functions"} {
		usual = append(usual, entriesOf(descend(dir, []string{folder}), endingIn(".json"))...)
	}
	for _, path := range usual {
		if !slices.ContainsFunc(files, func(file listedFile) bool { return file.Path == path }) && looksLikeConfig(path) {
			files = append(files, listedFile{Path: path})
		}
	}
	return slices.Compact(files)
}

func (d *Definition) addFile(file listedFile, dir string) error {
	if strings.EqualFold(filepath.Ext(file.Path), ".js") { // a script with no settings
		return d.addScriptFile(newSettings(nil), file.Path+".json")
	}
	tree, err := readTree(file.Path)
	if _, isObject := tree.(object); !isObject {
		return err // or it is an empty placeholder
	}
	if strings.EqualFold(filepath.Base(file.Path), "JobConfig.json") {
		file.Kind = "JobConfig"
	}
	s := newSettings(tree)
	s.name = cmp.Or(s.name, s.take("inputAlias", "outputAlias"))
	switch kind := strings.ToLower(cmp.Or(s.peek("scriptType"), file.Kind)); kind {
	case "":
	case "jobconfig":
		d.config = s
	case "input", "inputmock":
		d.addInput(s, file.Path, dir)
	case "output":
		d.outputs = d.addPart(d.outputs, s, file.Path)
	case "jsfunction":
		return d.addScriptFile(s, file.Path)
	default:
		d.todo("%s is of the kind %s, which does not run here. A function can be rewritten in JavaScript, under functions.", filepath.Base(file.Path), cmp.Or(s.peek("scriptType"), file.Kind))
	}
	return nil
}

// looksLikeConfig tells settings from the sample data that often lies beside them.
func looksLikeConfig(path string) bool {
	text, _ := job.ReadText(path) // what cannot be read is taken for sample data
	return mentions(text, `"scripttype"`) || mentions(filepath.Base(path), "jobconfig")
}

// addInput keeps a local input, which stands for a live one in local runs, only if there is no live one.
func (d *Definition) addInput(s *settings, path, dir string) {
	if sample := s.peek("filePath"); sample != "" {
		found, _ := Locate(sample, filepath.Dir(path), dir)
		if relative, err := filepath.Rel(dir, found); found != "" && err == nil {
			s.add("localFile", filepath.ToSlash(relative))
		}
	}
	switch at := named(d.inputs, s.name); {
	case at >= 0 && isLocal(s):
	case at >= 0 && isLocal(d.inputs[at]):
		d.inputs[at] = s
	default:
		d.inputs = d.addPart(d.inputs, s, path)
	}
}

func isLocal(input *settings) bool {
	return input.peek("filePath") != "" || mentions(input.peek("scriptType", "dataSourceType"), "mock", "local")
}

func (d *Definition) addPart(parts []*settings, s *settings, origin string) []*settings {
	switch {
	case s.name == "" && len(s.rest()) == 0: // a placeholder
	case s.name == "" || named(parts, s.name) >= 0:
		d.todo("A definition in %s is left out: its name (%s) is empty or taken.", filepath.Base(origin), s.name)
	default:
		return append(parts, s)
	}
	return parts
}

// addScriptFile reads f.js, given the settings in f.js.json.
func (d *Definition) addScriptFile(s *settings, path string) (err error) {
	source := ""
	if script, ok := Locate(stem(path), filepath.Dir(path)); ok {
		source, err = job.ReadText(script)
	}
	s.name = cmp.Or(s.name, stem(stem(path)))
	d.addScript(s, source)
	return err
}
