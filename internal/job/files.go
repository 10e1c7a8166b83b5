package job

import (
	"path/filepath"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/plan"
)

// File stands for one of a job's inputs when its query runs over files. Its Path is "" if the job has no such file.
type File struct {
	Path   string
	Format format.Options
}

// OverFiles is PlanOptions for a run over files. It also lists the inputs, of which only reference data
// in a single local file has a path.
func (j *Job) OverFiles() (options plan.Options, streams, references map[string]File) {
	options, streams, references = j.PlanOptions(), map[string]File{}, map[string]File{}
	options.Broker, options.Repartition = false, 0
	for name, input := range j.Inputs {
		switch from := input.Reference; {
		case from == nil:
			streams[name] = File{Format: input.Format}
		case from.Storage != nil, strings.Contains(from.Path, "{date}"), strings.Contains(from.Path, "${"):
			references[name] = File{}
		default:
			references[name] = File{from.Path, input.Format}
		}
	}
	return options, streams, references
}

// FileFormat is the format of a file that is given for an input with the declared one. JSON may stand for the events
// of a topic in any format, and compression is left to the file's name.
func FileFormat(path string, declared format.Options) format.Options {
	switch extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")); {
	case declared.Name == "debezium":
		return format.Options{Name: declared.Name}
	case declared.Name == "json", extension == ".json", extension == ".jsonl", extension == ".ndjson":
		return format.Options{}
	}
	declared.Compression = ""
	return declared
}
