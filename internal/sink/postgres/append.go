package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"tidemark/internal/record"
	"tidemark/internal/sink"
)

// appender inserts each row once. The transaction that inserts rows also locks and moves the task's position, so a
// replay or a stale owner finds the position past its rows, and skips them.
type appender struct {
	*writing
	reached uint64 // the position that this owner last committed
}

func (a *appender) Write(ctx context.Context, results *record.Results, stopAtRejected bool) (rejections []sink.Rejection, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := a.begin(ctx); err != nil {
		return nil, err
	}
	for row := range results.Rows.Len() {
		a.gather(results, row)
		a.add(false)
	}
	var position uint64
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		rejections, position, err = a.write(ctx, tx, results.First, stopAtRejected)
		return err
	})
	if err != nil {
		return nil, classify(err)
	}
	a.reached = position
	return rejections, nil
}

func (a *appender) write(ctx context.Context, tx pgx.Tx, first uint64, stop bool) (rejections []sink.Rejection, position uint64, err error) {
	t, end := a.table, first+uint64(len(a.rows))
	scope := fmt.Sprintf("%s/%s/%s/%d", a.writer.Run, a.writer.Task, a.output.Name, a.writer.Generation)
	// The server ends the transaction of an owner that freezes in it, which would hold the lock against its successor.
	if _, err := tx.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = '20s'; SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return nil, 0, err
	}
	err = tx.QueryRow(ctx, "INSERT INTO "+t.state+" AS t VALUES ($1, 'position', $2) ON CONFLICT (scope, key) DO UPDATE SET value = t.value RETURNING value::bigint",
		scope, strconv.FormatUint(first, 10)).Scan(&position)
	switch {
	case err != nil:
		return nil, 0, err
	case position < a.reached:
		return nil, 0, sink.ErrRolledBack
	case position < first:
		a.log.Error("PostgreSQL has lost rows that it had committed, as it can in a failover, and the job is past them", "output", a.output.Name, "rows", first-position)
		position = first
	case position > first && !stop:
		rejections, err = a.droppedBefore(ctx, tx, scope, first, min(position, end))
	}
	if err != nil || position >= end {
		return rejections, position, err
	}
	fresh, err := a.send(int(position-first), stop, func(like *encodedRow, rows []any) error {
		return pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
			_, err := savepoint.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s", t.name, t.list("", like.columns), t.source(like.columns, like.byColumn)), rows...)
			return err
		})
	})
	if err != nil {
		return nil, 0, err
	}
	var batch pgx.Batch
	if position = end; stop && len(fresh) > 0 {
		position = first + uint64(fresh[0].Row)
	}
	for i := 0; !stop && i < len(fresh); i++ {
		batch.Queue("INSERT INTO "+t.state+" VALUES ($1, $2, $3, now() + $4) ON CONFLICT DO NOTHING", scope, droppedKey(first+uint64(fresh[i].Row)), fresh[i].Reason, memoryOfRows)
	}
	batch.Queue("UPDATE "+t.state+" SET value = $2 WHERE scope = $1 AND key = 'position'", scope, strconv.FormatUint(position, 10))
	return append(rejections, fresh...), position, tx.SendBatch(ctx, &batch).Close()
}

func droppedKey(position uint64) string { return fmt.Sprintf("%020d", position) }

// droppedBefore gives a replay the rows that were rejected the first time, whose dead letters may not have been stored.
func (a *appender) droppedBefore(ctx context.Context, tx pgx.Tx, scope string, first, end uint64) ([]sink.Rejection, error) {
	rows, _ := tx.Query(ctx, "SELECT key::bigint - $4, value FROM "+a.table.state+" WHERE scope = $1 AND key >= $2 AND key < $3 ORDER BY key",
		scope, droppedKey(first), droppedKey(end), first) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[sink.Rejection])
}
