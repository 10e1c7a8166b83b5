package redis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/sink"
)

// Options is the settings of an output to the job's Redis.
type Options struct {
	Type   string   // hash, json, stream or sorted_set
	Prefix string   // the key is the prefix and the ID values
	ID     []string // optional for stream and sorted_set
	TTL    time.Duration

	Merge      bool     // hash
	DeleteWhen string   // hash, json, sorted_set: a SQL condition over the output's columns
	Changes    *Changes // hash, json
	Index      *Index   `json:",omitempty"` // hash, json

	Member []string // sorted_set: the columns that name a member
	Score  string   // sorted_set: a number or datetime column
	MaxLen int64    // stream: its approximate cap; sorted_set: how many of the highest scores stay; 0 for none
}

// Changes publishes an upsert output's changes to a capped stream.
type Changes struct {
	Stream string
	Values bool // change data capture, not keys alone
	MaxLen int64
}

// HoldsDocuments reports whether each key holds one row.
func (o *Options) HoldsDocuments() bool { return o.Type == "hash" || o.Type == "json" }

// Traits implements sink.Options.
func (o *Options) Traits() sink.Traits {
	columns := slices.Concat(o.ID, o.Member)
	if o.Score != "" {
		columns = append(columns, o.Score)
	}
	return sink.Traits{
		Appends: o.Type == "stream", ID: o.ID, Columns: columns, WarnOfNull: true,
		TakesProvisional: o.HoldsDocuments(), DeleteWhen: o.DeleteWhen,
		TakesUpdates: o.Type != "stream", RowID: slices.Concat(o.ID, o.Member),
	}
}

// Destination implements sink.Options.
func (o *Options) Destination() string {
	return fmt.Sprintf("Redis %s keys %q by (%s)", o.Type, o.Prefix, strings.ToLower(strings.Join(o.ID, ", ")))
}

// Check implements sink.Options.
func (o *Options) Check(_ context.Context, servers sink.Servers, output sink.Output) error {
	return Check(servers.Redis, output.Name, *o)
}

// Open implements sink.Options.
func (o *Options) Open(servers sink.Servers, output sink.Output, writer sink.Writer) (sink.Sink, error) {
	return New(servers.Redis, output.Name, *o, writer, output.DeleteWhen), nil
}
