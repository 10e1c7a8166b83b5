package decoders

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	"tidemark/internal/format/protobuf"
	"tidemark/internal/record"
)

const (
	readingAvro = `{"type":"record","name":"Reading","fields":[{"name":"deviceId","type":"string"},{"name":"ts","type":"string"},
		{"name":"temperature","type":"double"},{"name":"humidity","type":"double"},{"name":"battery","type":"long"},
		{"name":"region","type":"string"},{"name":"firmware","type":"string"},{"name":"status","type":"string"},
		{"name":"sequence","type":"long"},{"name":"eventId","type":"string"}]}`
	readingProto = `syntax="proto3"; message Reading { string deviceId=1; string ts=2; double temperature=3; double humidity=4;
		int64 battery=5; string region=6; string firmware=7; string status=8; int64 sequence=9; string eventId=10; }`
)

// BenchmarkFormats reads three fields of the flat events in the other formats. A job learns its schema when it runs,
// so no library may use generated code. Avro's is still given a struct, which is its quickest way.
func BenchmarkFormats(b *testing.B) {
	avroSchema, protoFile := avro.MustParse(readingAvro), formattest.SchemaFile(b, "r.proto", readingProto)
	protoType := formattest.Must(protobuf.ReadMessageType(protoFile, ""))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	for _, c := range []struct {
		name, library string
		options       format.Options
		encode        func(members []string) []byte
		read          func(payload []byte, t *totals) error
	}{
		{"avro", "twmb-avro", format.Options{Name: "avro", SchemaFile: formattest.SchemaFile(b, "r.avsc", readingAvro)}, func(members []string) []byte {
			var fields map[string]any
			formattest.Must(0, json.Unmarshal(asObject(members), &fields))
			return formattest.Must(avroSchema.Encode(fields))
		}, readAvro(avroSchema)},
		{"protobuf", "dynamicpb", format.Options{Name: "protobuf", SchemaFile: protoFile}, func(members []string) []byte {
			message := dynamicpb.NewMessage(protoType)
			formattest.Must(0, protojson.Unmarshal(asObject(members), message))
			return formattest.Must(proto.MarshalOptions{Deterministic: true}.Marshal(message))
		}, readProtobuf(protoType)},
		{"csv", "encoding-csv", format.Options{Name: "csv"}, asCSV, readCSV()},
		{"gzip", "klauspost-and-jx", format.Options{Compression: "gzip"}, func(members []string) []byte {
			packed.Reset()
			packer.Reset(&packed)
			formattest.Must(packer.Write(asObject(members)))
			formattest.Must(0, packer.Close())
			return bytes.Clone(packed.Bytes())
		}, readGzip()},
	} {
		r, messages := rand.New(rand.NewPCG(1, 2)), make([]record.Message, batchSize)
		for i := range messages {
			messages[i].Payload = c.encode(flatMembers(r))
		}
		compare(b, c.name, messages, decoder{"tidemark", withTidemark(c.options, messages)}, decoder{c.library, func() (t totals, err error) {
			for i := 0; i < len(messages) && err == nil; i++ {
				err = c.read(messages[i].Payload, &t)
			}
			return t, err
		}})
	}
}

// asCSV gives a header and one row.
func asCSV(members []string) []byte {
	var names, cells []string
	for _, member := range members {
		name, cell, _ := strings.Cut(strings.ReplaceAll(member, `"`, ""), ":")
		names, cells = append(names, name), append(cells, cell)
	}
	return fmt.Appendf(nil, "%s\n%s\n", strings.Join(names, ","), strings.Join(cells, ","))
}

func readAvro(schema *avro.Schema) func([]byte, *totals) error {
	var event struct {
		DeviceID    string  `avro:"deviceId"`
		TS          string  `avro:"ts"`
		Temperature float64 `avro:"temperature"`
		// The library refuses a struct that lacks a field.
		Humidity float64 `avro:"humidity"`
		Battery  int64   `avro:"battery"`
		Region   string  `avro:"region"`
		Firmware string  `avro:"firmware"`
		Status   string  `avro:"status"`
		Sequence int64   `avro:"sequence"`
		EventID  string  `avro:"eventId"`
	}
	return func(payload []byte, t *totals) error {
		_, err := schema.Decode(payload, &event)
		t.add(len(event.DeviceID), len(event.TS), event.Temperature)
		return err
	}
}

func readProtobuf(messageType protoreflect.MessageDescriptor) func([]byte, *totals) error {
	message, fields := dynamicpb.NewMessage(messageType), messageType.Fields()
	return func(payload []byte, t *totals) error {
		err := proto.Unmarshal(payload, message)
		t.add(len(message.Get(fields.Get(0)).String()), len(message.Get(fields.Get(1)).String()), message.Get(fields.Get(2)).Float())
		return err
	}
}

// readCSV is spared the header, which Tidemark only compares with the last message's.
func readCSV() func([]byte, *totals) error {
	var source bytes.Reader
	buffered := bufio.NewReader(&source)
	rows := csv.NewReader(buffered)
	rows.ReuseRecord = true
	return func(payload []byte, t *totals) error {
		source.Reset(payload[bytes.IndexByte(payload, '\n')+1:])
		buffered.Reset(&source)
		cells, err := rows.Read()
		if err != nil {
			return err
		}
		temperature, err := strconv.ParseFloat(cells[2], 64)
		t.add(len(cells[0]), len(cells[1]), temperature)
		return err
	}
}

func readGzip() func([]byte, *totals) error {
	var source bytes.Reader
	var stream gzip.Reader
	var contents bytes.Buffer
	one := make([]record.Message, 1)
	readJSON := withJx(one)
	return func(payload []byte, t *totals) error {
		source.Reset(payload)
		contents.Reset()
		if err := stream.Reset(&source); err != nil {
			return err
		}
		_, err := contents.ReadFrom(&stream)
		one[0].Payload = contents.Bytes()
		found, jsonErr := readJSON()
		t.add(found.textBytes, 0, found.temperature)
		return errors.Join(err, jsonErr)
	}
}
