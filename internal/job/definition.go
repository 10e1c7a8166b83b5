package job

import (
	"bytes"
	"encoding/json"
	"fmt"

	"tidemark/internal/function"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// definition is the part of a job that decides its results. It is stored as JSON, so the names of its fields,
// and of those below it, are a stored format.
type definition struct {
	Query               string
	Functions           []function.Script
	Ordering            *Ordering
	CompatibilityLevel  plan.CompatibilityLevel
	WindowsIncludeStart bool
	WindowsTimeZone     string     `json:",omitempty"`
	Retain              value.Time `json:",omitempty"`
	Repartition         int
	Inputs              map[string]Input
	Outputs             map[string]Output
}

// Definition encodes all that decides the job's results. It says that an input or output has a server of
// its own, but not how to reach it, so it holds no address and no secret.
func (j *Job) Definition() []byte {
	d := definition{
		Query: j.Query, Functions: j.Functions, Ordering: j.Ordering, CompatibilityLevel: j.CompatibilityLevel,
		WindowsIncludeStart: j.WindowsIncludeStart, WindowsTimeZone: j.WindowsTimeZone, Repartition: j.Repartition,
		Retain: j.State.Retain, Inputs: map[string]Input{}, Outputs: map[string]Output{},
	}
	for name, input := range j.Inputs {
		input.Kafka, input.Format.Registry = blank(input.Kafka), blank(input.Format.Registry)
		d.Inputs[name] = input
	}
	for name, output := range j.Outputs {
		d.Outputs[name] = output.stored()
	}
	encoded, _ := json.Marshal(d) // it holds only texts, whole numbers and flags
	return encoded
}

func blank[Server any](server *Server) *Server {
	if server == nil {
		return nil
	}
	return new(Server)
}

// Under gives the job as it was under a stored definition, on the servers that it names now.
func (j *Job) Under(stored []byte) (*Job, error) {
	var d definition
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return nil, fmt.Errorf("the stored definition is not one that this release can run: %w", err)
	}
	earlier := *j
	earlier.Query, earlier.QueryFile, earlier.QueryLine, earlier.QueryIndent = d.Query, "the stored query", 0, 0
	earlier.Functions, earlier.Ordering, earlier.CompatibilityLevel = d.Functions, d.Ordering, d.CompatibilityLevel
	earlier.WindowsIncludeStart, earlier.WindowsTimeZone, earlier.Repartition = d.WindowsIncludeStart, d.WindowsTimeZone, d.Repartition
	earlier.State.Retain = d.Retain
	earlier.Inputs, earlier.Outputs, earlier.Triggers, earlier.Warnings = d.Inputs, d.Outputs, nil, nil
	for name, input := range d.Inputs {
		now := j.Inputs[nocase.Key(j.Inputs, name)]
		if !reconnect(&input.Kafka, now.Kafka) || !reconnect(&input.Format.Registry, now.Format.Registry) {
			return nil, fmt.Errorf("input %s had a server of its own, which the job file no longer names", name)
		}
		if input.Format.SchemaFile != "" && now.Format.SchemaFile != "" && input.Format.Name == now.Format.Name {
			input.Format.SchemaFile = now.Format.SchemaFile // it may have moved
		}
		d.Inputs[name] = input
	}
	for name, output := range d.Outputs {
		if err := output.restore(j.Outputs[nocase.Key(j.Outputs, name)]); err != nil {
			return nil, fmt.Errorf("output %s %w", name, err)
		}
		d.Outputs[name] = output
	}
	return &earlier, nil
}

// reconnect fills in a server that blank emptied, and reports whether it could.
func reconnect[Server any](stored **Server, now *Server) bool {
	if *stored == nil {
		return true
	}
	*stored = now
	return now != nil
}

// Destination says where the output's rows go. Two outputs with the same one write to the same place.
func (o Output) Destination() string { return o.Sink().Destination() }
