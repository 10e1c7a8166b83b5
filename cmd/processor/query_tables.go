package main

import (
	"fmt"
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

func (flags *tableFlags) options(references map[string]local.File) (map[string]plan.TableOptions, error) {
	tables := map[string]plan.TableOptions{}
	for _, pair := range flags.keys {
		name, fields, _ := strings.Cut(pair, "=")
		name = nocase.Key(references, name)
		if _, found := references[name]; !found || fields == "" {
			return nil, fmt.Errorf("--key %s: write NAME=FIELD, where NAME is that of a --reference", pair)
		}
		tables[name] = plan.TableOptions{Key: strings.Split(fields, ",")}
	}
	for _, pair := range flags.times {
		name, field, _ := strings.Cut(pair, "=")
		name = nocase.Key(tables, name)
		table, found := tables[name]
		if table.Time = field; !found || field == "" {
			return nil, fmt.Errorf("--time %s: write NAME=FIELD, where NAME is that of a --reference with a --key", pair)
		}
		tables[name] = table
	}
	return tables, nil
}
