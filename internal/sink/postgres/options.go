// Package postgres writes rows to a PostgreSQL table: as upserts and deletions that never go backwards if the output has
// an id, and otherwise as appends with each row once.
//
// A batch is sent as parameters, which the server converts to the table's types. Names reach a statement only
// as the server's catalogue spells them, and quoted. What the sink must remember is in one small table beside the
// user's, so that it commits together with the rows.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"tidemark/internal/credential"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
)

// Options is the settings of an output to a table.
type Options struct {
	Server     *Server
	Table      string   // as SQL would name it, with or without a schema
	ID         []string // empty to append
	DeleteWhen string
}

// Server says how to reach the database.
type Server struct {
	URL credential.Secret `json:",omitempty"`
}

var (
	_ sink.OwnServer = (*Options)(nil)
	_ sink.Forgetter = (*Options)(nil)
)

// Traits implements sink.Options.
func (o *Options) Traits() sink.Traits {
	return sink.Traits{
		Appends: len(o.ID) == 0, ID: o.ID, Columns: o.ID, WarnOfNull: true, TakesUpdates: len(o.ID) > 0, RowID: o.ID, DeleteWhen: o.DeleteWhen,
	}
}

// Destination implements sink.Options.
func (o *Options) Destination() string {
	text := fmt.Sprintf("PostgreSQL table %s by (%s)", o.Table, strings.ToLower(strings.Join(o.ID, ", ")))
	if config, err := pgconn.ParseConfig(string(o.Server.URL)); err == nil {
		text += fmt.Sprintf(" in %s at %s:%d", config.Database, config.Host, config.Port)
	}
	return text
}

// Connect implements sink.OwnServer.
func (o *Options) Connect(ctx context.Context, servers sink.Servers) error {
	config, err := pgxpool.ParseConfig(string(o.Server.URL))
	if err != nil { // which may quote the password
		return retry.Permanent(errors.New("the PostgreSQL url is not valid; expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of / ? # % in the password percent-encoded"))
	}
	// A timestamp with no zone then gets UTC, and an id is spelled alike by every instance.
	config.ConnConfig.RuntimeParams["timezone"] = "UTC"
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	config.AfterConnect = takeTextArrays
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	servers.Own[o.Server] = pool
	if err := pool.Ping(ctx); err != nil {
		return fmt.Errorf("PostgreSQL: %w", classify(err))
	}
	return nil
}

func (o *Options) pool(servers sink.Servers) *pgxpool.Pool {
	return servers.Own[o.Server].(*pgxpool.Pool)
}

// Check implements sink.Options: the table must be able to hold the rows.
func (o *Options) Check(ctx context.Context, servers sink.Servers, output sink.Output) error {
	if _, err := o.describe(ctx, o.pool(servers), output.Columns); err != nil {
		return fmt.Errorf("output %s: %w", output.Name, err)
	}
	return nil
}

// Open implements sink.Options.
func (o *Options) Open(servers sink.Servers, output sink.Output, writer sink.Writer) (sink.Sink, error) {
	w := &writing{options: o, pool: o.pool(servers), output: output, writer: writer, log: servers.Log}
	if len(o.ID) == 0 {
		return &appender{writing: w}, nil
	}
	return &upserter{writing: w}, nil
}

// Forget implements sink.Forgetter.
func (o *Options) Forget(ctx context.Context, servers sink.Servers, run string) error {
	if len(o.ID) > 0 {
		return nil
	}
	t, err := o.describe(ctx, o.pool(servers), nil)
	if retry.IsPermanent(err) { // with no table to write to, a position counts for nothing
		return nil
	} else if err != nil {
		return err
	}
	_, err = o.pool(servers).Exec(ctx, "DELETE FROM "+t.state+" WHERE starts_with(scope, $1)", run+"/")
	return classify(err)
}

// HideServer implements sink.OwnServer.
func (o *Options) HideServer() { o.Server = new(Server) }

// RestoreServer implements sink.OwnServer.
func (o *Options) RestoreServer(now sink.Options) error {
	present, ok := now.(*Options)
	if !ok {
		return errors.New("had a PostgreSQL server, which the job file no longer names")
	}
	o.Server = present.Server
	return nil
}

// classify marks as permanent a refused login, a missing database, and a statement that the schema or our rights forbid.
func classify(err error) error {
	if hasClass(err, "28", "3D", "42") {
		return retry.Permanent(err)
	}
	return err
}

// refusalIn gives the server's words if it refused a statement for the values in it.
func refusalIn(err error) (refusal string, _ error) {
	// Two ids that are one row; a bad value; a broken constraint; a value past a limit; a trigger's exception.
	if hasClass(err, "21", "22", "23", "54", "P0") {
		return "PostgreSQL refuses the row: " + err.Error(), nil
	}
	return "", classify(err)
}

func hasClass(err error, classes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	for _, class := range classes {
		if ok && strings.HasPrefix(failure.Code, class) {
			return true
		}
	}
	return false
}
