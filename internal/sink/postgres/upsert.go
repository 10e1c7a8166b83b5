package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// upserter writes a row only if its stamp is above the stored one. A deletion leaves its stamp in the state table.
//
// A statement does not see what commits after it starts, so without a lock this could happen:
//
//  1. A stale owner's insert of version 1 starts, and finds no deletion.
//  2. The new owner deletes the row at version 2, finds nothing to remove, and commits.
//  3. The insert commits, and the row is back for good.
//
// So where an output can delete, deletions take an advisory lock on the table, and inserts share it.
type upserter struct {
	*writing
	stamp []byte
	// repeats says that a batch has had one id twice. Only then is it worth sorting each batch by id.
	repeats bool
}

// Write never stops at a rejected row: the order of upserts does not matter.
func (u *upserter) Write(ctx context.Context, results *record.Results, _ bool) ([]sink.Rejection, error) {
	if err := u.begin(ctx); err != nil {
		return nil, err
	}
	for row := range results.Rows.Len() {
		u.encode(results, row)
	}
	return u.send(0, false, func(like *encodedRow, rows []any) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := u.apply(ctx, like, rows)
		if !u.repeats && hasClass(err, "21") {
			u.repeats = true
			err = u.apply(ctx, like, rows)
		}
		return err
	})
}

func (u *upserter) apply(ctx context.Context, like *encodedRow, rows []any) error {
	var batch pgx.Batch // one transaction, in one round trip
	if like.deletes {
		u.queueDelete(&batch, rows[0])
	} else {
		u.queuePut(&batch, like, rows)
	}
	return u.pool.SendBatch(ctx, &batch).Close()
}

func (u *upserter) encode(results *record.Results, row int) {
	u.gather(results, row)
	deletes, unfit := results.Versions[row].Deletes(), ""
	if !deletes && u.output.DeleteWhen != nil {
		var err error
		if deletes, err = u.output.DeleteWhen(value.Record(u.fields)); err != nil {
			unfit = "delete_when failed: " + err.Error()
		}
	}
	for _, name := range u.options.ID {
		if value.Record(u.fields).At(name).IsNull() {
			unfit = fmt.Sprintf("its id column %s is null", name)
		}
	}
	if fromWindow := results.Rows.Orders[row].Arrival == 0; fromWindow && results.Versions[row].Finality == record.Incomplete && u.table.find(incompleteColumn) >= 0 {
		u.fields = record.MarkIncomplete(u.fields)
	}
	u.stamp = sink.StampOf(results, row, u.writer.Generation).AppendText(u.stamp[:0])
	u.fields = append(u.fields, value.Field{Name: stampColumn, Value: value.UnsafeText(u.stamp)})
	if added := u.add(deletes); unfit != "" {
		added.unfit = unfit
	}
}

// latest is the newest row of each id in the batch, as r.
func (u *upserter) latest(columns []int, byColumn bool) string {
	if !u.repeats {
		return u.table.source(columns, byColumn)
	}
	id := u.table.list("r.", u.table.id)
	return fmt.Sprintf(`(SELECT DISTINCT ON (%s) * FROM %s ORDER BY %s, r._stamp COLLATE "C" DESC) r`, id, u.table.source(columns, byColumn), id)
}

func (u *upserter) deletedKey() string { return "ROW(" + u.table.list("r.", u.table.id) + ")::text" }

func (u *upserter) queuePut(batch *pgx.Batch, like *encodedRow, rows []any) {
	t, columns, args, unlessDeleted := u.table, like.columns, slices.Clip(rows), ""
	if u.writer.Updating || u.output.DeleteWhen != nil {
		batch.Queue("SELECT pg_advisory_xact_lock_shared(hashtext($1))", t.name)
		args = append(args, t.name)
		unlessDeleted = fmt.Sprintf(`WHERE NOT EXISTS (SELECT FROM %s WHERE scope = $%d AND key = %s AND value COLLATE "C" >= r._stamp)`, t.state, len(args), u.deletedKey())
	}
	// A row replaces all that an earlier one may have written, also where it lacks the column.
	var replaced []int
	for i, c := range t.columns {
		if slices.Contains(columns, i) || c.Plain && (u.output.Columns == nil || c.Name == incompleteColumn) {
			replaced = append(replaced, i)
		}
	}
	batch.Queue(fmt.Sprintf(`INSERT INTO %s AS t (%s) SELECT * FROM %s %s ON CONFLICT (%s) DO UPDATE SET (%s) = ROW(%s) WHERE coalesce(t._stamp, '') COLLATE "C" < excluded._stamp`,
		t.name, t.list("", columns), u.latest(columns, like.byColumn), unlessDeleted, t.list("", t.id), t.list("", replaced), t.list("excluded.", replaced)), args...)
}

func (u *upserter) queueDelete(batch *pgx.Batch, array any) {
	t := u.table
	rows := u.latest(append(slices.Clone(t.id), t.find(stampColumn)), false)
	batch.Queue("SELECT pg_advisory_xact_lock(hashtext($1))", t.name)
	batch.Queue(fmt.Sprintf(`INSERT INTO %s AS t SELECT $2, %s, r._stamp, now() + $3 FROM %s
		ON CONFLICT (scope, key) DO UPDATE SET value = excluded.value, expires = excluded.expires WHERE t.value COLLATE "C" < excluded.value`, t.state, u.deletedKey(), rows),
		array, t.name, memoryOfRows+u.writer.Revisable.Duration())
	batch.Queue(fmt.Sprintf(`DELETE FROM %s AS t USING %s WHERE (%s) = (%s) AND coalesce(t._stamp, '') COLLATE "C" < r._stamp`,
		t.name, rows, t.list("t.", t.id), t.list("r.", t.id)), array)
}
