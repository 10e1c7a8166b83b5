package app

import (
	"context"
	"fmt"

	"tidemark/internal/fields"
	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/plan"
	"tidemark/internal/source/kafka"
	"tidemark/internal/table"
)

// preparedTable is reference data that follows a topic.
type preparedTable struct {
	alias      string
	schema     *table.Schema
	newDecoder func() format.Decoder
	watch      *fields.Watch
}

func (p *Prepared) prepareTables() error {
	for _, op := range p.Plan.Operators {
		// A retraction must join what its row did, but the table may since have had a version for that time.
		if join, ok := op.(*plan.ReferenceJoin); ok && join.Lookup != nil && plan.UpdatesOf(op).Possible() {
			return fmt.Errorf("step %q joins the table %s to rows that can change, because %s; join the table to the events before that step",
				join.Name, join.Reference.Alias, plan.UpdatesOf(op).Cause)
		}
	}
	for _, reference := range p.Plan.References {
		if reference.Table == nil {
			continue
		}
		options := p.Job.Inputs[reference.Alias].Format
		options.Watch = fields.NewWatch("", reference.Table.Columns)
		schema := table.NewSchema(p.Plan, reference, options.Name)
		newDecoder, err := formats.New(options, schema.Paths)
		if err != nil {
			return fmt.Errorf("reference data %s: %w", reference.Alias, err)
		}
		p.tables = append(p.tables, preparedTable{reference.Alias, schema, newDecoder, options.Watch})
	}
	return nil
}

// newTables gives the job's tables, none of which is read until a task uses it.
func (p *Prepared) newTables(servers *Servers) map[string]*table.Shared {
	tables := map[string]*table.Shared{}
	var newDisk func() table.Disk
	if pool := diskPool.Load(); pool != nil {
		newDisk = func() table.Disk { return pool.Open() }
	}
	for _, t := range p.tables {
		settings := p.Job.Inputs[t.alias]
		tables[t.alias] = table.New(table.Source{Alias: t.alias, Schema: t.schema, Watch: t.watch, NewDisk: newDisk, Log: servers.Log, NewLog: func() table.Log {
			input := kafka.Input{Cluster: servers.Cluster(settings.Kafka), Topic: settings.Reference.Topic, NewDecoder: t.newDecoder, Width: len(t.schema.Paths)}
			return kafka.NewLog([]kafka.Input{input}, servers.Log.With("input", t.alias))
		}})
	}
	return tables
}

// checkTables fails at once on a missing topic.
func (p *Prepared) checkTables(ctx context.Context, servers *Servers) error {
	for _, t := range p.tables {
		settings := p.Job.Inputs[t.alias]
		if _, err := servers.Cluster(settings.Kafka).Partitions(ctx, settings.Reference.Topic); err != nil {
			return fmt.Errorf("reference data %s: %w", t.alias, err)
		}
	}
	return nil
}

func (in *Instance) closeTables() {
	for _, shared := range in.sharedTables {
		shared.Close()
	}
}
