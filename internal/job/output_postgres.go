package job

import "tidemark/internal/sink/postgres"

func readPostgresOutput(block node, e *outputEntry) *postgres.Options {
	s := block.sectionOr("url")
	defer s.close()
	output := &postgres.Options{
		Server: &postgres.Server{URL: s.need("url").secret()}, Table: s.get("table").or(e.name).text(),
		ID: s.get("id").essentially().list(), DeleteWhen: s.get("delete_when").verbatim(),
	}
	if len(output.ID) == 0 {
		s.refuse("needs id, by which the row to delete is found", "delete_when")
	}
	return output
}
