package sink

import (
	"context"
	"log/slog"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// Options is one output's settings, and all that the rest of the program knows of its kind. Each sink's package has
// a struct that implements it, and may also implement OwnServer, Fitter and Forgetter. That struct is stored as JSON in
// the job's definition, so the names of its fields are a stored format.
type Options interface {
	Traits() Traits
	// Destination says where the rows go, without secrets. Two outputs with the same one write to the same place.
	Destination() string
	// Check runs before an instance joins its group, and refuses an output that could not be written.
	// Its error names the output.
	Check(ctx context.Context, servers Servers, output Output) error
	// Open gives the sink for one owner of one task.
	Open(servers Servers, output Output, writer Writer) (Sink, error)
}

// Traits is what the query is checked against, and what a task must know to feed an output.
type Traits struct {
	// Appends says that every row is kept, in order. Otherwise a row replaces the earlier one with its ID.
	Appends bool
	ID      []string
	// Columns are those that the settings name, ID among them. The query must give each.
	Columns []string
	// WarnOfNull asks for a warning if one of Columns can be null, as such a row is rejected.
	WarnOfNull bool
	// TakesProvisional says that a final row can replace a provisional one.
	TakesProvisional bool
	// TakesUpdates says that a row can be rewritten or deleted later. RowID names the columns by which it is found.
	TakesUpdates bool
	RowID        []string
	// DeleteWhen is a SQL condition that picks the rows that delete, or "".
	DeleteWhen string
}

// Output is what the query says of an output.
type Output struct {
	Name    string
	Columns []string     // nil if they vary from row to row
	Kinds   []value.Kind // of each of Columns; KindNull where the query does not say
	// DeleteWhen is Traits.DeleteWhen compiled, or nil. It does not keep the record.
	DeleteWhen func(record value.Value) (bool, error)
}

// Servers holds the connections that a sink may use.
type Servers struct {
	Redis *redisconn.Conn    // the job's own; nil during OwnServer.Connect
	Kafka *kafkaconn.Cluster // the job's own
	// Own holds what OwnServer.Connect opened, by the pointer to that server's settings. The instance closes them.
	Own map[any]Connection
	Log *slog.Logger
}

// Connection is an open client.
type Connection interface{ Close() }

// OwnServer is for Options that can name a server other than the job's. They keep its address and secrets behind one
// pointer, which is also the key in Servers.Own. A stored definition gets that pointer back from the present job file,
// and so shares its connection.
type OwnServer interface {
	// Connect reaches the server, once for each instance, and puts the connection in servers.Own.
	Connect(ctx context.Context, servers Servers) error
	// HideServer replaces the pointer by one to an empty struct. It is called on a shallow copy, which is then stored.
	HideServer()
	// RestoreServer undoes HideServer from the output that has this name now, which may be of another kind.
	// Its error continues the sentence "output NAME ...".
	RestoreServer(now Options) error
}

// Fitter is for Options that ask more of the query than Traits can say.
type Fitter interface {
	// Fit refuses an output whose rows could not be written. It reaches no server.
	Fit(output Output) error
}

// Forgetter is for Options whose sinks keep state of a run, such as positions, outside the job's Redis.
type Forgetter interface {
	// Forget removes that state and leaves the results. `reset` calls it, and so does the end of a bounded run.
	Forget(ctx context.Context, servers Servers, run string) error
}
