package job

import (
	"regexp"
	"strings"

	"tidemark/internal/function"
)

// functionName allows the prefix that the query calls the function with.
var functionName = regexp.MustCompile(`^(?i:(ud[fa])\.)?([\pL_][\pL\pN_-]*)$`)

func readFunctions(n node) (scripts []function.Script) {
	taken := map[string]bool{}
	for _, e := range n.entries() {
		parts := functionName.FindStringSubmatch(e.name)
		switch {
		case parts == nil:
			e.fail("a function's name may hold only letters, digits, _ and -")
		case taken[strings.ToLower(parts[2])]:
			e.fail("another function has this name")
		default:
			taken[strings.ToLower(parts[2])] = true
			scripts = append(scripts, readFunction(e.node, parts[2], strings.EqualFold(parts[1], "uda")))
		}
	}
	return scripts
}

func readFunction(n node, name string, aggregate bool) function.Script {
	s := n.sectionOr("file")
	defer s.close()
	script := function.Script{
		Name:      name,
		Aggregate: s.get("type").choice("scalar", "aggregate") == "aggregate" || aggregate,
		Returns:   s.get("returns").choice("any", "bigint", "float", "nvarchar(max)", "datetime", "bit", "record", "array"),
	}
	switch file, source := s.get("file"), s.get("source"); {
	case file.absent() == source.absent():
		n.fail("needs either file, the path of a script, or source, its text")
	case file.absent():
		script.Source = source.verbatim()
	case strings.ContainsAny(strings.TrimSpace(file.yaml.Value), "\n;"):
		n.fail("this is the place for a script's path; its text goes under source")
	default:
		_, script.Source = file.fileText()
	}
	return script
}
