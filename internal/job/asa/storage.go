package asa

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"tidemark/internal/sink/files"
)

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// setVariable writes a setting that an environment variable will hold, since no secret is carried over.
func (p *page) setVariable(key string, words ...string) {
	name := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(strings.Join(words, "_")), "_"), "_")
	p.line(`%s: "${%s}"`, key, name)
}

func isStorage(kind string) bool { return mentions(kind, "blob", "datalake", "adls") }

var containerName = regexp.MustCompile(`^[a-z0-9$][a-z0-9-]*$`)

// writeContainer writes the URL of a path in a Blob container, and its login.
func writeContainer(p *page, s *settings, path string) {
	container := s.take("datasource.container", "datasource.fileSystem")
	if !containerName.MatchString(container) {
		container = "CONTAINER"
		p.todo("Name the container in this URL. A Data Lake account must be Gen2, which has a Blob endpoint.")
	}
	p.set("url", strings.TrimSuffix("azblob://"+container+"/"+path, "/"))
	account := s.take("datasource.storageAccounts.accountName", "datasource.accountName")
	p.todo("Set this variable to a connection string of the storage account %s.", cmp.Or(account, "(not given)"))
	p.setVariable("connection_string", "storage", cmp.Or(account, s.name))
}

// writeFiles takes the output's columns, or nil if the query does not show them.
func writeFiles(p *page, s *settings, columns []string) {
	writeContainer(p, s, "")
	writeFolder(p, s)
	s.ignore("serialization.encoding")
	switch format := strings.ToLower(s.take("serialization.type")); format {
	case "", "json":
		if mentions(s.take("serialization.format"), "array") {
			p.todo("Each file was one JSON array. Here it has one row on each line.")
		}
		p.set("format", "jsonl")
	case "csv":
		if delimiter := s.take("serialization.fieldDelimiter"); delimiter != "" && delimiter != "," {
			p.todo("The delimiter was %q. Here it is a comma.", delimiter)
		}
		if p.set("format", format); columns == nil {
			p.todo("If the query gives this output SELECT *, list the columns and their types in schema.")
		}
	case "parquet":
		p.set("format", format)
		p.todo("Each column needs one type. check names those that the query leaves open: CAST them, or list them in schema.")
	default:
		p.todo("Rows were written as %s. Here they are JSON Lines; csv and parquet are the other formats.", format)
		p.set("format", "jsonl")
	}
	if window, err := time.Parse(time.TimeOnly, s.peek("timeWindow", "datasource.timeWindow")); err == nil {
		if every := window.Sub(window.Truncate(24 * time.Hour)); every > 0 {
			s.ignore("timeWindow", "datasource.timeWindow")
			p.line("roll_every: %.0fs", every.Seconds())
			return
		}
	}
	p.comment("A file appears whole, when it rolls. ASA added to its files as rows came.")
	p.set("roll_every", "5m")
}

func writeFolder(p *page, s *settings) {
	folder := files.Options{
		Path:       strings.Trim(s.take("datasource.pathPattern", "datasource.filePathPrefix"), "/"),
		DateFormat: cmp.Or(s.take("datasource.dateFormat"), "yyyy/MM/dd"), TimeFormat: cmp.Or(s.take("datasource.timeFormat"), "HH"),
	}
	if err := cmp.Or(files.CheckTimeFormat(folder.DateFormat), files.CheckTimeFormat(folder.TimeFormat), folder.CheckPath()); err != nil {
		p.todo("The path was %s, with the formats %s and %s, which cannot be used here: %v.", folder.Path, folder.DateFormat, folder.TimeFormat, err)
		folder = files.Options{Path: topicName(s.name) + "/{date}/{time}", DateFormat: "yyyy/MM/dd", TimeFormat: "HH"}
	}
	p.set("path", folder.Path)
	if mentions(folder.Path, "{date}") {
		p.set("date_format", folder.DateFormat)
	}
	if mentions(folder.Path, "{time}") {
		p.set("time_format", folder.TimeFormat)
	}
}
