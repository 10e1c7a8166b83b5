package redis

import (
	"cmp"
	"slices"
	"strconv"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// form is what differs between the types of document.
type form struct {
	script     *redisconn.Script
	redisType  string // for messages
	stampField string
	check      func(fields []value.Field) error
	// addValues adds an edit's values to u.args and their names to u.shape. The row is in u.fields.
	addValues func(u *upsert, e *edit)
}

func formOf(cfg Options, jobName, output string) form {
	checkHash := func(fields []value.Field) error { return cmp.Or(checkNames(fields), checkWidth(fields)) }
	switch {
	case cfg.Type == "json":
		return form{jsonScript, "a string", stampField, checkNames, (*upsert).addJSON}
	case cfg.Type == "sorted_set":
		return form{sortedSetScript, "a sorted set", stampField, func([]value.Field) error { return nil }, (*upsert).addMember}
	case cfg.Merge:
		return form{mergeScript, "a hash", stampField + ":" + jobName + ":" + output, checkHash, (*upsert).addMerged}
	default:
		return form{hashScript, "a hash", stampField, checkHash, (*upsert).addHash}
	}
}

// shape is what consecutive rows have in common, and is sent once for them all: each argument costs Redis time.
type shape struct {
	operation string
	names     []string // of the values
	absent    []string // the fields to take out of a merged hash
}

func (s *shape) equal(t *shape) bool {
	return s.operation == t.operation && slices.Equal(s.names, t.names) && slices.Equal(s.absent, t.absent)
}

func (s *shape) appendTo(args []string) []string {
	args = append(append(args, s.operation, strconv.Itoa(len(s.names))), s.names...)
	return append(append(args, strconv.Itoa(len(s.absent))), s.absent...)
}

// format leaves an edit's arguments in u.args, and its shape in u.last.
func (u *upsert) format(e *edit) {
	version := &u.results.Versions[e.row]
	stamp := u.texts.keep(u.stampOf(e.row).AppendText(u.texts.bytes))
	u.args = append(u.args[:0], stamp)
	u.shape = shape{operation: "put", names: u.shape.names[:0], absent: u.shape.absent[:0]}
	if e.deletes {
		u.shape.operation = "delete"
	}
	// The stamp leads, so that a script finds a JSON document's without reading it all.
	u.fields = u.results.AppendFields(append(u.fields[:0], value.Field{Name: stampField, Value: value.Text(stamp)}), e.row)
	if !u.stampOf(e.row).IsFinal() {
		u.fields = append(u.fields, value.Field{Name: finalField, Value: value.Bit(false)})
	}
	// A window that the end of input forced out is short too, until a later run replaces its document.
	if fromWindow := u.results.Rows.Orders[e.row].Arrival == 0; fromWindow && version.Finality == record.Incomplete && !e.deletes {
		u.fields = record.MarkIncomplete(u.fields)
	}
	if u.unavailable && !e.deletes {
		u.fields = withoutUnavailable(u.fields)
	}
	u.form.addValues(u, e)
	if u.publishesValues() {
		u.args = append(u.args, u.texts.json(u.unstamped()))
	}
	if u.cfg.Index != nil {
		u.args = append(u.args, u.texts.plain(unixMilliseconds(u.results.Rows.Orders[e.row].Time)))
	}
	if !u.shape.equal(&u.last) {
		u.shape, u.last = u.last, u.shape
		u.shapeNumber++
	}
}

func (u *upsert) unstamped() []value.Field { return u.fields[1:] }

func (u *upsert) addValue(name, text string) {
	u.shape.names, u.args = append(u.shape.names, name), append(u.args, text)
}

func (u *upsert) addHash(e *edit) {
	if e.deletes {
		return
	}
	for _, field := range u.unstamped() {
		if !field.Value.IsNull() {
			u.addValue(field.Name, u.texts.plain(field.Value))
		}
	}
}

func (u *upsert) addMerged(e *edit) {
	for _, field := range u.unstamped() {
		if field.Value.IsNull() || e.deletes && !u.keys.id.includes(field.Name) {
			u.shape.absent = append(u.shape.absent, field.Name)
		} else {
			u.addValue(field.Name, u.texts.plain(field.Value))
		}
	}
}

func (u *upsert) addJSON(e *edit) {
	if !e.deletes {
		u.addValue("document", u.texts.json(u.fields))
	}
}

func (u *upsert) addMember(e *edit) {
	u.addValue("member", e.member)
	if !e.deletes {
		score, _ := u.scoreOf(e.row) // checked when the edit was chosen
		u.addValue("score", u.texts.plain(score))
	}
}

// scoreOf gives a row's score as a number. A datetime, or text that spells one, counts in Unix milliseconds.
func (u *upsert) scoreOf(row int) (value.Value, error) {
	switch score := u.score.at(u.results, row, 0); score.Kind() {
	case value.KindBigint, value.KindFloat:
		return score, nil
	case value.KindDatetime:
		return unixMilliseconds(score.Datetime()), nil
	default:
		if t, ok := value.ParseTime(score.Text()); ok {
			return unixMilliseconds(t), nil
		}
		return value.Null, u.score.misfit(u.cfg.Score, score)
	}
}

func unixMilliseconds(t value.Time) value.Value {
	ticks := t - value.UnixEpoch
	return value.Float(float64(ticks/value.Millisecond) + float64(ticks%value.Millisecond)/float64(value.Millisecond))
}
