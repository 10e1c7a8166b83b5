package asa

import (
	"cmp"
	"regexp"
	"strconv"
)

var hostLabel = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)

func writeFunctionCall(p *page, s *settings) {
	app, function := s.take("datasource.functionAppName"), s.take("datasource.functionName")
	if hostLabel.MatchString(app) && hostLabel.MatchString(function) {
		p.comment("Was an Azure Function. This is its default address; correct it if the app has another host name or route.")
		p.set("url", "https://"+app+".azurewebsites.net/api/"+function)
	} else {
		p.todo("Was an Azure Function. Set this variable to its URL.")
		p.setVariable("url", "function_url", s.name)
	}
	p.under("headers", func() {
		p.todo("Set this variable to the function's key.")
		p.setVariable("x-functions-key", "function_key", s.name)
	})
	if count, err := strconv.Atoi(s.take("datasource.maxBatchCount")); err == nil && count > 0 {
		p.line("batch: %d", min(count, 100_000))
	}
}

func writeTable(p *page, s *settings, kind string) {
	if mentions(kind, "postgres") {
		p.todo("Set this variable to the database's URL.")
	} else {
		p.todo("Was a table of Azure SQL, which cannot be written to from here. This writes to PostgreSQL instead: set the variable to that database's URL.")
	}
	p.setVariable("url", "postgres_url", s.take("datasource.database"))
	p.set("table", cmp.Or(s.take("datasource.table"), s.name))
	p.comment("Each row is inserted, as in ASA. To keep only the latest for each key, add id: [COLUMN].")
}
