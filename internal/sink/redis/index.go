package redis

import "tidemark/internal/redisconn"

// Index keeps sorted sets of a document output's keys, scored by their results' times: one for each value of By.
type Index struct {
	Prefix string
	By     []string // some of the output's ID columns, so that a document never moves to another set
}

// indexOf gives the key of the index that lists an edit's document.
func (u *upsert) indexOf(e *edit) string {
	extended, _ := u.index.appendKey(u.texts.bytes, u.results, e.row) // the id has been checked
	return u.texts.keep(extended)
}

// appendIndexKeys adds the keys that lua/index.lua takes.
func (u *upsert) appendIndexKeys(keys []string, e *edit) []string {
	index := u.indexOf(e)
	if keys = append(keys, index); u.cfg.TTL > 0 {
		keys = append(keys, u.beside("~expiries", index))
	}
	return keys
}

// beside names a key of ours that serves another, in the same slot.
func (u *upsert) beside(kind, key string) string {
	return u.texts.join(redisconn.Namespace, kind, u.conn.TagBeside(key), ":", key)
}
