package job

import (
	"errors"
	"math"
	"slices"
	"strings"

	"tidemark/internal/nocase"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/value"
)

// redisKeys lists the settings that only some types take.
var redisKeys = []struct {
	key   string
	types []string
}{
	{"merge", []string{"hash"}},
	{"delete_when", []string{"hash", "json", "sorted_set"}},
	{"changes", []string{"hash", "json"}},
	{"index", []string{"hash", "json"}},
	{"member", []string{"sorted_set"}},
	{"score", []string{"sorted_set"}},
	{"max_len", []string{"stream", "sorted_set"}},
}

func readRedisOutput(block node, e *outputEntry) *redissink.Options {
	s := block.section()
	defer s.close()
	output := &redissink.Options{
		Type:       s.get("type").or("hash").choice("hash", "json", "stream", "sorted_set"),
		Prefix:     s.get("prefix").or(e.name).checked(checkKey),
		ID:         s.get("id").essentially().list(),
		TTL:        s.get("ttl").unless("none").duration(value.Millisecond, maxSpan),
		Merge:      s.get("merge").boolean(),
		DeleteWhen: s.get("delete_when").verbatim(),
		Changes:    readChanges(s.get("changes")),
		Member:     s.get("member").essentially().list(),
		Score:      s.get("score").essentially().text(),
		MaxLen:     s.get("max_len").unless("none").integer(1, math.MaxInt32),
	}
	output.Index = readIndex(s.get("index"), output)
	for _, setting := range redisKeys {
		if output.Type != "" && !slices.Contains(setting.types, output.Type) {
			s.refuse("applies only to type "+strings.Join(setting.types, " or "), setting.key)
		}
	}
	if output.HoldsDocuments() {
		s.need("id")
	} else if output.Type == "sorted_set" {
		s.need("member")
		s.need("score")
	}
	for key, outer := range map[string]*node{"provisional": &e.provisional, "when_empty": &e.whenEmpty} {
		if inner := s.get(key); outer.absent() {
			*outer = inner
		} else {
			s.refuse("is already set for this output", key)
		}
	}
	return output
}

func checkKey(key string) error {
	if strings.HasPrefix(key+":", "tidemark:") {
		return errors.New("keys that start with tidemark: hold the jobs' own state; choose another name")
	}
	return nil
}

func readChanges(n node) *redissink.Changes {
	if n.absent() {
		return nil
	}
	s := n.sectionOr("stream")
	defer s.close()
	if n.yaml.Tag == "!!bool" {
		n.fail("expected the name of a stream, or a block with stream, values and max_len")
	}
	return &redissink.Changes{
		Stream: s.need("stream").checked(checkKey),
		Values: s.get("values").boolean(),
		MaxLen: s.get("max_len").or("100000").integer(1, math.MaxInt32),
	}
}

func readIndex(n node, output *redissink.Options) *redissink.Index {
	if n.absent() {
		return nil
	}
	s := n.section()
	defer s.close()
	by := s.need("by")
	index := &redissink.Index{Prefix: s.get("prefix").or(output.Prefix + "-index").checked(checkKey), By: by.list()}
	for _, column := range index.By {
		if len(output.ID) > 0 && !nocase.Contains(output.ID, column) {
			by.fail("%s must also be in the output's id, or a document could be listed under a value that it no longer has", column)
		}
	}
	return index
}
