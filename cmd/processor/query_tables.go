package main

import (
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/app/local"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
)

// tableFlags make a --reference file stand for a table's topic.
type tableFlags struct{ keys, times []string }

func (flags *tableFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&flags.keys, "key", nil, "`NAME=A,B`: the fields that identify a row, which make a --reference a table of versions")
	cmd.Flags().StringArrayVar(&flags.times, "time", nil, "`NAME=FIELD` from which each row of such a table holds")
}

func (flags *tableFlags) apply(q *local.Query) error {
	tables, references := map[string]plan.TableOptions{}, q.References
	maps.Copy(tables, q.Options.Tables)
	for _, pair := range flags.keys {
		name, fields, _ := strings.Cut(pair, "=")
		name = nocase.Key(references, name)
		if _, found := references[name]; !found || fields == "" {
			return fmt.Errorf("--key %s: write NAME=FIELD, where NAME is that of a --reference", pair)
		}
		tables[name] = plan.TableOptions{Key: strings.Split(fields, ",")}
	}
	for _, pair := range flags.times {
		name, field, _ := strings.Cut(pair, "=")
		name = nocase.Key(tables, name)
		table, found := tables[name]
		if table.Time = field; !found || field == "" {
			return fmt.Errorf("--time %s: write NAME=FIELD, where NAME is that of a --reference with a --key", pair)
		}
		tables[name] = table
	}
	q.Options.Tables = tables
	return nil
}
