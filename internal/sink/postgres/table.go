package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tidemark/internal/nocase"
	"tidemark/internal/retry"
)

const (
	stampColumn      = "_stamp"
	incompleteColumn = "_incomplete"
	// stateColumns holds the positions of appending outputs, the rows that they dropped, and the stamps of deleted rows.
	stateColumns = "(scope text, key text, value text NOT NULL, expires timestamptz, PRIMARY KEY (scope, key))"
)

// table is what the server's catalogue says of the output's table.
type table struct {
	name    string // quoted, with its schema
	state   string // the same for our own table beside it
	columns []column
	id      []int
}

type column struct {
	Name, Type string
	// Plain says that leaving it out of an insert makes it NULL.
	Plain bool
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

// find prefers the exact spelling, since PostgreSQL puts only unquoted names in lower case.
func (t *table) find(name string) int {
	if exact := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name }); exact >= 0 {
		return exact
	}
	return nocase.IndexBy(t.columns, name, func(c column) string { return c.Name })
}

// describe reads the table's columns and checks them against the query's, which are nil if they vary.
func (o *Options) describe(ctx context.Context, pool *pgxpool.Pool, names []string) (*table, error) {
	t := new(table)
	var oid uint32
	var hasState bool
	err := pool.QueryRow(ctx, `SELECT c.oid, format('%I.%I', nspname, relname), format('%I.tidemark_state', nspname), to_regclass(format('%I.tidemark_state', nspname)) IS NOT NULL
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)`, o.Table).Scan(&oid, &t.name, &t.state, &hasState)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, retry.Permanent(fmt.Errorf("the table %s does not exist. Create it, with the types that you want in place of text: %s", o.Table, o.createStatement(names)))
	} else if err != nil {
		return nil, classify(err)
	}
	rows, _ := pool.Query(ctx, `SELECT attname, format_type(atttypid, atttypmod), NOT atthasdef AND attidentity = ''
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, oid) // CollectRows has the error
	if t.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column]); err != nil {
		return nil, classify(err)
	}
	if err := o.checkColumns(t, names); err != nil {
		return nil, err
	}
	if err := o.checkKey(ctx, pool, t, oid); err != nil || hasState {
		return t, err
	}
	create := "CREATE TABLE IF NOT EXISTS " + t.state + " " + stateColumns
	// Two instances that create it at once may collide in the catalogue, and then it exists.
	if _, err := pool.Exec(ctx, create); err != nil && !hasClass(err, "23", "42P07", "42710") {
		return nil, classify(fmt.Errorf("the output needs a table of its own, which could not be made: %w. Create it, and let this user read and write it: %s", err, create))
	}
	return t, nil
}

// needed lists the columns that the table must have.
func (o *Options) needed(names []string) []string {
	if names == nil {
		names = o.ID
	}
	if len(o.ID) > 0 {
		return append(slices.Clone(names), stampColumn)
	}
	return names
}

func (o *Options) createStatement(names []string) string {
	parts := joinEach(o.needed(names), func(name string) string { return quoted(strings.ToLower(name)) + " text" })
	if len(o.ID) > 0 {
		parts += ", PRIMARY KEY (" + joinEach(o.ID, func(name string) string { return quoted(strings.ToLower(name)) }) + ")"
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", o.Table, parts)
}

func (o *Options) checkColumns(t *table, names []string) error {
	missing := slices.DeleteFunc(slices.Clone(o.needed(names)), func(name string) bool { return t.find(name) >= 0 })
	if len(missing) > 0 {
		return retry.Permanent(fmt.Errorf("the table %s lacks %s. Add what is missing, with the types that you want in place of text: ALTER TABLE %s %s",
			o.Table, strings.Join(missing, ", "), t.name, joinEach(missing, func(name string) string { return "ADD COLUMN " + quoted(strings.ToLower(name)) + " text" })))
	}
	for _, name := range o.ID {
		t.id = append(t.id, t.find(name))
	}
	return nil
}

// checkKey looks for the unique index that ON CONFLICT needs.
func (o *Options) checkKey(ctx context.Context, pool *pgxpool.Pool, t *table, oid uint32) error {
	if len(t.id) == 0 {
		return nil
	}
	var names []string
	for _, i := range t.id {
		names = append(names, t.columns[i].Name)
	}
	var found bool
	err := pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_index, LATERAL (SELECT array_agg(attname::text) AS keys FROM pg_attribute
		WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])) k
		WHERE indrelid = $1 AND indisunique AND indpred IS NULL AND indexprs IS NULL AND keys @> $2 AND keys <@ $2)`, oid, names).Scan(&found)
	if err == nil && !found {
		return retry.Permanent(fmt.Errorf("the table %s has no unique key on the output's id. Add one: CREATE UNIQUE INDEX ON %s (%s)", o.Table, t.name, joinEach(names, quoted)))
	}
	return classify(err)
}

func joinEach[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

// list spells some columns, each after a qualifier.
func (t *table) list(qualifier string, columns []int) string {
	return joinEach(columns, func(i int) string { return qualifier + quoted(t.columns[i].Name) })
}
