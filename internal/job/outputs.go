package job

import (
	"errors"
	"math"
	"slices"
	"strings"

	"tidemark/internal/value"
)

func readOutputs(n node, inputs map[string]Input) map[string]Output {
	outputs := map[string]Output{}
	var claims []claim
	for _, e := range n.entries() {
		output := readOutput(e)
		outputs[e.name] = output
		if output.Redis != nil {
			claims = append(claims, claimsOf(e, output.Redis)...)
		}
		if output.Kafka != nil {
			warnOfLoop(e.node, output.Kafka, inputs)
		}
	}
	if len(outputs) == 0 && n.isBlock() {
		n.fail("needs at least one output")
	}
	checkClaims(claims)
	return outputs
}

func readOutput(e entry) (output Output) {
	if !e.isBlock() {
		if !strings.EqualFold(e.text(), "stdout") {
			e.fail("expected stdout, or a block with redis or kafka")
		}
		return Output{Stdout: true}
	}
	s := e.section()
	defer s.close()
	redis, kafka, stdout, provisional := s.get("redis"), s.get("kafka"), s.get("stdout"), s.get("provisional")
	output.DropOnError = s.get("on_error").choice("retry", "drop") == "drop"
	output.Stdout = stdout.yaml != nil && (isNull(stdout.yaml) || stdout.isBlock() && len(stdout.yaml.Content) == 0 || stdout.boolean())
	switch {
	case !redis.absent() && kafka.absent() && !output.Stdout:
		block := redis.section()
		defer block.close()
		output.Redis = readRedisOutput(block, e.name)
		if inner := block.get("provisional"); provisional.absent() {
			provisional = inner
		} else {
			block.refuse("is already set for this output", "provisional")
		}
	case redis.absent() && !kafka.absent() && !output.Stdout:
		output.Kafka = readKafkaOutput(kafka)
	case !redis.absent() || !kafka.absent() || !output.Stdout:
		e.fail("needs exactly one of redis, kafka and stdout")
	}
	output.Provisional = provisional.duration(10*value.Millisecond, value.Day)
	if !provisional.absent() && (output.Redis == nil || !output.Redis.holdsDocuments()) {
		provisional.fail("needs a Redis output of type hash or json, where the final result can replace it")
	}
	return output
}

func (o *RedisOutput) holdsDocuments() bool { return o.Type == "hash" || o.Type == "json" }

// redisKeys lists the settings that only some types take.
var redisKeys = []struct {
	key   string
	types []string
}{
	{"merge", []string{"hash"}},
	{"delete_when", []string{"hash", "json", "sorted_set"}},
	{"changes", []string{"hash", "json"}},
	{"member", []string{"sorted_set"}},
	{"score", []string{"sorted_set"}},
	{"max_len", []string{"stream"}},
}

func readRedisOutput(s *section, name string) *RedisOutput {
	output := &RedisOutput{
		Type:       s.get("type").or("hash").choice("hash", "json", "stream", "sorted_set"),
		Prefix:     s.get("prefix").or(name).checked(checkKey),
		ID:         s.get("id").essentially().list(),
		TTL:        s.get("ttl").unless("none").duration(value.Millisecond, maxSpan),
		Merge:      s.get("merge").boolean(),
		DeleteWhen: s.get("delete_when").verbatim(),
		Changes:    readChanges(s.get("changes")),
		Member:     s.get("member").essentially().list(),
		Score:      s.get("score").essentially().text(),
		MaxLen:     s.get("max_len").unless("none").integer(1, math.MaxInt32),
	}
	for _, setting := range redisKeys {
		if output.Type != "" && !slices.Contains(setting.types, output.Type) {
			s.refuse("applies only to type "+strings.Join(setting.types, " or "), setting.key)
		}
	}
	if output.holdsDocuments() {
		s.need("id")
	} else if output.Type == "sorted_set" {
		s.need("member")
		s.need("score")
	}
	return output
}

func checkKey(key string) error {
	if strings.HasPrefix(key+":", "tidemark:") {
		return errors.New("keys that start with tidemark: hold the jobs' own state; choose another name")
	}
	return nil
}

func readChanges(n node) *Changes {
	if n.absent() {
		return nil
	}
	s := n.sectionOr("stream")
	defer s.close()
	if n.yaml.Tag == "!!bool" {
		n.fail("expected the name of a stream, or a block with stream, values and max_len")
	}
	return &Changes{
		Stream: s.need("stream").checked(checkKey),
		Values: s.get("values").boolean(),
		MaxLen: s.get("max_len").or("100000").integer(1, math.MaxInt32),
	}
}

func readKafkaOutput(n node) *KafkaOutput {
	s := n.sectionOr("topic")
	defer s.close()
	output := &KafkaOutput{Topic: s.need("topic").checked(checkTopic), Key: s.get("key").essentially().text()}
	output.AtLeastOnce = s.get("at_least_once").boolean()
	for _, key := range clusterKeys {
		if !s.get(key).absent() && output.Kafka == nil {
			output.Kafka = readCluster(s)
		}
	}
	return output
}

func warnOfLoop(n node, output *KafkaOutput, inputs map[string]Input) {
	for _, input := range inputs {
		if input.Topic == output.Topic && input.Kafka == nil && output.Kafka == nil {
			n.warn("writes to a topic that the job also reads, so its rows come back as events")
			return
		}
	}
}
