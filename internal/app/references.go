package app

import (
	"errors"
	"fmt"
	"os"

	"tidemark/internal/refdata"
)

// referenceInputs lists the reference data that the query reads, apart from tables.
func (p *Prepared) referenceInputs() (inputs []refdata.Input) {
	for _, reference := range p.Plan.References {
		if reference.Table == nil {
			inputs = append(inputs, refdata.Input{Alias: reference.Alias, Memory: int(MemoryLimit()), Input: p.Job.Inputs[reference.Alias]})
		}
	}
	return inputs
}

// CheckReferenceFiles reads the reference files that are at hand, and warns of those that are not.
func (p *Prepared) CheckReferenceFiles() error {
	for _, input := range p.referenceInputs() {
		if err := refdata.CheckFiles(input); errors.Is(err, os.ErrNotExist) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("reference data %s must be there when the job runs: %v", input.Alias, err))
		} else if err != nil {
			return fmt.Errorf("reference data %s: %w", input.Alias, err)
		}
	}
	return nil
}

// ReferenceErrors counts, for each set of reference data, the refreshes that failed or the records of a table that were skipped.
func (in *Instance) ReferenceErrors() map[string]uint64 {
	counts := in.references.Failures()
	for alias, shared := range in.sharedTables {
		counts[alias] = shared.Skipped()
	}
	return counts
}
