package redis

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// upsert writes documents: hashes, JSON strings, or the members of sorted sets.
type upsert struct {
	*pipeline
	output     string
	cfg        Options
	deleteWhen func(record value.Value) (bool, error)
	form       form
	keys       keyMaker
	index      keyMaker
	member     columns
	score      columns

	// The rest belongs to one Write, and is kept for its memory.
	results     *record.Results
	names       texts
	edits       []edit
	editByName  map[string]int
	editOfRow   []int // -1 for a rejected row
	distinct    bool  // no two edits are for one document
	tombstones  bool  // the edits must look for deletions
	unavailable bool  // some row holds Debezium's placeholder
	rejections  []sink.Rejection
	settings    []string
	fields      []value.Field
	args        []string
	shape, last shape
	shapeNumber int
}

// edit is the row that will be sent for a document.
type edit struct {
	key     string
	member  string // of a sorted set
	row     int
	deletes bool
	problem problem
}

func newUpsert(pipe *pipeline, output string, cfg Options, deleteWhen func(record value.Value) (bool, error)) *upsert {
	u := &upsert{
		pipeline: pipe, output: output, cfg: cfg, deleteWhen: deleteWhen,
		form:       formOf(cfg, pipe.writer.Job, output),
		keys:       newKeyMaker(cfg.Prefix, cfg.ID),
		member:     columns{role: "member", names: cfg.Member},
		score:      columns{role: "score", names: []string{cfg.Score}},
		editByName: map[string]int{},
	}
	if cfg.Index != nil {
		u.index = newKeyMaker(cfg.Index.Prefix, cfg.Index.By)
	}
	return u
}

// Write never stops at a rejected row: the order of upserts does not matter.
func (u *upsert) Write(ctx context.Context, results *record.Results, _ bool) ([]sink.Rejection, error) {
	u.begin(results)
	u.chooseEdits()
	u.settings = append(u.settings[:0], milliseconds(u.cfg.TTL), u.form.stampField, u.lengthCap(), u.flags())
	troubled := false
	note := func(i int, what problem) { u.edits[i].problem, troubled = what, true }
	for i := range u.edits {
		u.queue(i)
		if u.isFull() || i == len(u.edits)-1 {
			if err := u.send(ctx, note); err != nil {
				return nil, err
			}
		}
	}
	if troubled {
		if err := u.explainProblems(); err != nil {
			return nil, err
		}
	}
	return inRowOrder(u.rejections), nil
}

func (u *upsert) begin(results *record.Results) {
	u.results, u.rejections = results, nil
	u.edits, u.editOfRow = u.edits[:0], u.editOfRow[:0]
	clear(u.editByName)
	u.names.reset()
	u.last.names, u.last.absent, u.last.operation = u.last.names[:0], u.last.absent[:0], ""
	u.keys.id.bind(results)
	u.index.id.bind(results)
	u.member.bind(results)
	u.score.bind(results)
	u.tombstones = u.deleteWhen != nil || u.writer.Updating
	u.unavailable = anyUnavailable(results)
	// A replaced row still shows in a change stream, and in a merged hash if it had other columns or a value
	// that the later row lacks.
	u.distinct = u.cfg.Changes == nil && (!u.cfg.Merge || results.Names != nil && !u.unavailable)
}

// chooseEdits checks every row, so that rejections do not depend on batching, and keeps each document's latest.
func (u *upsert) chooseEdits() {
	var misfit error
	for row := range u.results.Rows.Len() {
		if row == 0 || u.results.Names == nil {
			misfit = u.form.check(u.fieldsOf(row))
		}
		index, err := -1, misfit
		if err == nil {
			index, err = u.offer(row)
		}
		if err != nil {
			u.reject(row, err.Error())
		}
		u.editOfRow = append(u.editOfRow, index)
	}
}

// offer makes a row its document's edit, unless a later one is, and gives that edit's index.
func (u *upsert) offer(row int) (int, error) {
	start := len(u.names.bytes)
	extended, err := u.keys.appendKey(u.names.bytes, u.results, row)
	keyEnd, memberEnd := len(extended)-start, len(extended)-start
	if err == nil && len(u.member.names) > 0 {
		extended, err = u.member.appendJoined(extended, u.results, row)
		memberEnd = len(extended) - start
		// The key's length keeps member 23 of key a:1 apart from member 3 of key a:12.
		extended = binary.BigEndian.AppendUint32(extended, uint32(keyEnd))
	}
	if err != nil {
		return -1, err
	}
	deletes, err := u.deletes(row)
	if err == nil && u.unavailable {
		err = u.checkAvailable(row, deletes)
	}
	if err != nil {
		return -1, err
	}
	if index, seen := u.editByName[string(extended[start:])]; seen {
		if e := &u.edits[index]; u.stampOf(row).Replaces(u.stampOf(e.row)) {
			e.row, e.deletes = row, deletes
		}
		return index, nil
	}
	name := u.names.keep(extended)
	if u.distinct {
		u.editByName[name] = len(u.edits)
	}
	u.edits = append(u.edits, edit{key: name[:keyEnd], member: name[keyEnd:memberEnd], row: row, deletes: deletes})
	return len(u.edits) - 1, nil
}

// deletes tells whether a row deletes its document, and checks the score of one that does not.
func (u *upsert) deletes(row int) (bool, error) {
	stamp := u.stampOf(row)
	u.tombstones = u.tombstones || !stamp.IsFinal()
	if stamp.Version.Deletes() {
		return true, nil
	}
	if u.deleteWhen != nil {
		if deletes, err := u.deleteWhen(value.Record(u.fieldsOf(row))); err != nil {
			return false, fmt.Errorf("delete_when failed: %w", err)
		} else if deletes {
			return true, nil
		}
	}
	if u.cfg.Score != "" {
		_, err := u.scoreOf(row)
		return false, err
	}
	return false, nil
}

func (u *upsert) stampOf(row int) sink.Stamp {
	return sink.StampOf(u.results, row, u.writer.Generation)
}

func (u *upsert) fieldsOf(row int) []value.Field {
	u.fields = u.results.AppendFields(u.fields[:0], row)
	return u.fields
}

func (u *upsert) reject(row int, reason string) {
	u.rejections = append(u.rejections, sink.Rejection{Row: row, Reason: reason})
}

func (u *upsert) lengthCap() string {
	if u.cfg.Changes == nil {
		return optional(u.cfg.MaxLen)
	}
	return optional(u.cfg.Changes.MaxLen)
}

func (u *upsert) publishesValues() bool { return u.cfg.Changes != nil && u.cfg.Changes.Values }

// flags are read by lua/upsert_head.lua. They end with the seconds for which a deletion is remembered.
func (u *upsert) flags() string {
	return flag(u.distinct, "d") + flag(u.writer.SoleWriter, "s") + flag(u.tombstones, "t") +
		flag(u.cfg.Changes != nil, "c") + flag(u.publishesValues(), "v") + flag(u.cfg.Index != nil, "i") +
		optional(int64((deletionLife+u.writer.Revisable.Duration())/time.Second))
}

// queue formats an edit and adds it to the pipeline.
func (u *upsert) queue(index int) {
	e := &u.edits[index]
	u.format(e)
	if err := checkSize(u.args); err != nil {
		u.reject(e.row, err.Error())
		u.editOfRow[e.row] = -1
		return
	}
	c, isNew := u.callFor(u.form.script, e.key)
	if isNew {
		c.Args = append(c.Args, u.settings...)
		if u.cfg.Changes != nil {
			c.Keys = append(c.Keys, u.cfg.Changes.Stream)
		}
	}
	if c.shape != u.shapeNumber {
		c.Args, c.shape = u.last.appendTo(c.Args), u.shapeNumber
	}
	c.Keys = u.appendKeys(c.Keys, e)
	u.add(c, index, u.args)
}

// appendKeys adds a document's key and our keys beside it. Those start with ~, which no job's name does.
func (u *upsert) appendKeys(keys []string, e *edit) []string {
	key := e.key
	keys = append(keys, key)
	if len(u.member.names) > 0 {
		keys = append(keys, u.beside("~stamps", key))
	}
	if u.cfg.MaxLen > 0 {
		keys = append(keys, u.beside("~dropped", key))
	}
	if u.cfg.Index != nil {
		keys = u.appendIndexKeys(keys, e)
	}
	if u.tombstones {
		keys = append(keys, u.texts.join(redisconn.Namespace, "~deleted", u.conn.TagBeside(key), ":", u.scopeOf(e), ":", key))
	}
	return keys
}

// scopeOf names what a deletion takes from its key: a member, one output's fields, or everything.
func (u *upsert) scopeOf(e *edit) string {
	scope := e.member
	if u.cfg.Merge {
		scope = u.form.stampField
	}
	return u.texts.keep(sink.EscapeFrom(append(u.texts.bytes, scope...), len(u.texts.bytes)))
}

// explainProblems rejects every row of the documents that Redis would not take.
func (u *upsert) explainProblems() error {
	for row, index := range u.editOfRow {
		if index < 0 {
			continue
		}
		switch e := &u.edits[index]; e.problem {
		case wrongType:
			u.reject(row, wrongTypeReason(e.key, u.form.redisType))
		case wrongStreamType:
			u.reject(row, wrongTypeReason(u.cfg.Changes.Stream, "a stream"))
		case wrongIndexType:
			u.reject(row, wrongTypeReason(u.indexOf(e), "a sorted set"))
		case collision:
			return retry.Permanent(fmt.Errorf("output %s: two partitions both wrote %q for %s, so each holds only part of "+
				"the result: either the declared partition_key is wrong, as the producer does not partition by it, or the "+
				"output's id leaves out a grouping column. Remove partition_key (repartition: N scales without it) or "+
				"complete the id, then run `processor reset` and start the job again",
				u.output, e.key, u.results.Rows.Orders[e.row].Time))
		}
	}
	return nil
}
