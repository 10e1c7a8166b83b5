package redis

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	engines "tidemark/internal/stream"
	"tidemark/internal/value"
)

// wholesBetween gives the whole numbers at and next to each edge that a type has, and a few at random, within a range.
func wholesBetween(random *rand.Rand, lowest, highest string) (wholes []string) {
	low, high := whole(lowest), whole(highest)
	edges := []*big.Int{low, high, whole("0"), whole("9007199254740992"), whole("9223372036854775808"), whole("18446744073709551616")}
	for range 5 {
		edges = append(edges, new(big.Int).Div(high, big.NewInt(2+random.Int64N(1000))))
	}
	for _, edge := range edges {
		for step := range int64(5) {
			n := new(big.Int).Add(edge, big.NewInt(step-2))
			for _, n := range []*big.Int{n, new(big.Int).Neg(n)} {
				if n.Cmp(low) >= 0 && n.Cmp(high) <= 0 {
					wholes = append(wholes, n.String())
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(wholes)))
}

func whole(digits string) *big.Int {
	n, _ := new(big.Int).SetString(digits, 10)
	return n
}

// twosComplement is a decimal's digits in the 16 bytes that Avro and Debezium give them.
func twosComplement(decimal string) []byte {
	n := whole(strings.Replace(decimal, ".", "", 1))
	return n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
}

// carrier is one way in which an id can reach a query.
type carrier struct {
	name    string
	options format.Options
	ids     []string
	encode  func(id string) string // gives the payload; nil puts the id in the message's key
	spell   func(id string) string // gives what Redis should hold; nil for the id itself
}

func carriers(t *testing.T, random *rand.Rand) []carrier {
	nines := strings.Repeat("9", 38)
	signed, unsigned := wholesBetween(random, "-9223372036854775808", "9223372036854775807"), wholesBetween(random, "0", "18446744073709551615")
	wide := wholesBetween(random, "-"+nines, nines)
	fractions := []string{nines[2:] + ".99", nines[2:] + ".98", "-" + nines[2:] + ".99", "90071992547409.93", "90071992547409.94", "19.99"}
	texts := slices.Concat([]string{"", " ", "007", "7.0", "-0", "1e3", "true", "null", "a:b", "\uFFFD", "é"}, wide, fractions)
	raw := []string{"", "\xc8", "\xc9", "\uFFFD", "\xef\xbf", "\x00\x00\x00\xc8", "\xed\xa0\x80", `\xc8`, "7"}

	file := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		expect(t, os.WriteFile(path, []byte(text), 0o600), nil)
		return path
	}
	avro := func(kind string) format.Options {
		return format.Options{Name: "avro", SchemaFile: file("e.avsc", `{"type":"record","name":"E","fields":[{"name":"id","type":`+kind+`},{"name":"v","type":"int"}]}`)}
	}
	avroDecimal := func(scale int) format.Options {
		return avro(fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":38,"scale":%d}`, scale))
	}
	avroBytes := func(s string) string { return string(binary.AppendVarint(nil, int64(len(s)))) + s + "\x02" }
	avroDigits := func(id string) string { return avroBytes(string(twosComplement(id))) }
	proto := func(kind string) format.Options {
		return format.Options{Name: "protobuf", MessageType: "E", SchemaFile: file("e.proto", `syntax = "proto3"; message E { `+kind+` id = 1; }`)}
	}
	protoBytes := func(s string) string { return string(protowire.AppendString([]byte{1<<3 | 2}, s)) }
	protoVarint := func(id string) string {
		return string(protowire.AppendVarint([]byte{1 << 3}, binary.BigEndian.Uint64(twosComplement(id)[8:])))
	}
	inBase64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	filling := func(pattern string) func(string) string {
		return func(id string) string { return fmt.Sprintf(pattern, id) }
	}
	const debeziumDecimal = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"bytes",` +
		`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"}}]}]},"payload":{"op":"c","after":{"id":%q}}}`
	return []carrier{
		{"JSON number", format.Options{}, wide, filling(`{"id":%s}`), nil},
		{"JSON string", format.Options{}, texts, filling(`{"id":%q}`), nil},
		{"CSV", format.Options{Name: "csv"}, texts, filling("id,v\n%q,1\n"), nil},
		{"Debezium number", format.Options{Name: "debezium"}, wide, filling(`{"op":"c","after":{"id":%s}}`), nil},
		{"Debezium decimal", format.Options{Name: "debezium"}, wide, func(id string) string {
			return fmt.Sprintf(debeziumDecimal, inBase64(string(twosComplement(id))))
		}, nil},
		{"Avro long", avro(`"long"`), signed, func(id string) string { return string(binary.AppendVarint(nil, whole(id).Int64())) + "\x02" }, nil},
		{"Avro whole decimal", avroDecimal(0), wide, avroDigits, nil},
		{"Avro decimal", avroDecimal(2), fractions, avroDigits, nil},
		{"Avro string", avro(`"string"`), texts, avroBytes, nil},
		{"Avro bytes", avro(`"bytes"`), raw, avroBytes, inBase64},
		{"Protobuf int64", proto("int64"), signed, protoVarint, nil},
		{"Protobuf uint64", proto("uint64"), unsigned, protoVarint, nil},
		{"Protobuf string", proto("string"), texts, protoBytes, nil},
		{"Protobuf bytes", proto("bytes"), raw, protoBytes, inBase64},
		{"message key", format.Options{}, raw, nil, value.SpellBytes},
	}
}

// countInRedis runs messages through a query that counts them by id, and writes its rows as JSON documents.
func countInRedis(t *testing.T, s sink.Sink, c carrier, messages []record.Message) {
	id := "id"
	if c.encode == nil {
		id = "GetMetadataPropertyValue(e, '[Kafka].[PartitionKey]')"
	}
	p, err := plan.Build(fmt.Sprintf("SELECT %s AS id, COUNT(*) AS n FROM e GROUP BY %[1]s, Tumbling(day, 1)", id),
		plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "e"}}})
	expect(t, err, nil)
	newDecoder, err := formats.New(c.options, p.Inputs[0].Paths)
	expect(t, err, nil)
	events := record.Events{Messages: messages, Width: p.Inputs[0].Width}
	expect(t, newDecoder().Decode(t.Context(), &events), nil)
	engine := engines.New(engines.Config{
		Plan: p, Broker: true, Outputs: make([]engines.OutputOptions, 1), From: value.Beginning, To: value.Never, EmitRows: func() int { return 50 },
		Emit: func(_ int, results *record.Results) {
			_, reasons := rejectedRows(t, s, results, true)
			expect(t, reasons, "")
		},
	})
	engine.Open(record.InputPartition{}, false)
	engine.Feed(record.InputPartition{}, events, value.UnixEpoch)
	engine.Finish(record.InputPartition{})
	engine.Advance()
	engine.Flush()
	if _, letters := engine.TakeDeadLetters(); len(letters) > 0 {
		t.Errorf("%q was set aside: %s", letters[0].Payload, letters[0].Detail)
	}
}

func TestBoundaryValuesReachRedisDistinctAndUnchanged(t *testing.T) {
	r, random := redistest.Start(t), rand.New(rand.NewPCG(13, 13))
	for n, c := range carriers(t, random) {
		t.Run(c.name, func(t *testing.T) {
			var messages []record.Message
			want := map[string]string{}
			for _, id := range c.ids {
				message, count := record.Message{Key: []byte(id), Payload: []byte("{}")}, 1+random.IntN(3)
				if c.encode != nil {
					message = record.Message{Payload: []byte(c.encode(id))}
				}
				if c.spell != nil {
					id = c.spell(id)
				}
				messages, want[id] = append(messages, slices.Repeat([]record.Message{message}, count)...), strconv.Itoa(count)
			}
			random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
			for i := range messages {
				messages[i].Offset, messages[i].Stamp = int64(i), value.UnixEpoch
			}
			prefix := fmt.Sprint("ids", n)
			countInRedis(t, New(r.Conn, "out", Options{Type: "json", Prefix: prefix, ID: []string{"id"}}, live, nil), c, messages)

			got := map[string]string{}
			for _, key := range r.Conn.Client.Keys(t.Context(), prefix+":*").Val() {
				var document struct{ ID, N any }
				decoder := json.NewDecoder(strings.NewReader(r.Conn.Client.Get(t.Context(), key).Val()))
				decoder.UseNumber()
				expect(t, decoder.Decode(&document), nil)
				expect(t, key, fmt.Sprintf("%s:%s", prefix, document.ID))
				got[fmt.Sprint(document.ID)] = fmt.Sprint(document.N)
			}
			expect(t, len(want), len(c.ids))
			expect(t, got, want)
		})
	}
}
