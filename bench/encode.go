package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// encoder appends an event as one message.
type encoder func(b []byte, e *event) []byte

var encoders = map[string]encoder{
	"json":     func(b []byte, e *event) []byte { return appendObject(b, e, fields) },
	"nested":   appendNested,
	"untidy":   appendUntidy,
	"csv":      appendCSV,
	"avro":     appendAvro,
	"protobuf": appendProtobuf,
	"debezium": appendDebezium,
	"gzip":     newGzipEncoder(),
}

// field is a string if it has text, and otherwise a number with two decimals.
type field struct {
	name   string
	text   encoder
	number func(*event) float64
}

// fields make about 230 bytes of JSON. The time comes last, so that no decoder can stop early.
var fields = []field{
	{name: "eventId", text: func(b []byte, e *event) []byte { return strconv.AppendUint(b, e.id, 16) }},
	{name: "deviceId", text: func(b []byte, e *event) []byte { return e.appendDevice(b) }},
	{name: "site", text: oneOf("rotterdam-2", "hamburg-1", "antwerp-4", "felixstowe-1")},
	{name: "firmware", text: oneOf("4.12.7+build.381", "4.13.0+build.44", "5.0.2+build.9")},
	{name: "temperature", number: func(e *event) float64 { return e.temperature }},
	{name: "humidity", number: func(e *event) float64 { return float64(e.id>>8%10000) / 100 }},
	{name: "battery", number: func(e *event) float64 { return float64(e.id>>24%10000) / 100 }},
	{name: "lat", number: func(e *event) float64 { return 50.25 + float64(e.device%200)/100 }},
	{name: "lon", number: func(e *event) float64 { return 4.25 + float64(e.device/200%50)/25 }},
	{name: "status", text: oneOf("running", "standby", "charging")},
	{name: "ts", text: func(b []byte, e *event) []byte { return appendTime(b, e.millis) }},
}

func oneOf(choices ...string) encoder {
	return func(b []byte, e *event) []byte { return append(b, choices[e.id%uint64(len(choices))]...) }
}

func appendTime(b []byte, millis int64) []byte {
	b = time.UnixMilli(millis).UTC().AppendFormat(b, time.RFC3339) // the one layout that Go formats quickly
	return append(b[:len(b)-1], '.', digit(millis/100), digit(millis/10), digit(millis), 'Z')
}

func digit(n int64) byte { return '0' + byte(n%10) }

func (f *field) appendBare(b []byte, e *event) []byte {
	if f.text != nil {
		return f.text(b, e)
	}
	hundredths := int64(math.Round(f.number(e) * 100))
	return append(strconv.AppendInt(b, hundredths/100, 10), '.', digit(hundredths/10), digit(hundredths))
}

func appendObject(b []byte, e *event, members []field) []byte {
	separator := byte('{')
	for i := range members {
		f := &members[i]
		b = append(append(append(b, separator, '"'), f.name...), '"', ':')
		if f.text != nil {
			b = append(f.text(append(b, '"'), e), '"')
		} else {
			b = f.appendBare(b, e)
		}
		separator = ','
	}
	return append(b, '}')
}

// appendNested makes about 1 KB, with the temperature one level down.
func appendNested(b []byte, e *event) []byte {
	b = appendObject(b, e, fields[:4])
	b = append(b[:len(b)-1], `,"gateway":{"id":"gw-17","signal":{"rssi":-71,"snr":9.5},"tags":["dock","north"]},"history":[`...)
	for earlier, i := *e, 0; i < 8; i++ {
		earlier.id = earlier.id*6364136223846793005 + 1
		b = append(appendObject(b, &earlier, fields[5:10]), ',')
	}
	b = appendObject(append(b[:len(b)-1], `],"reading":`...), e, fields[4:10])
	return append(appendTime(append(b, `,"ts":"`...), e.millis), '"', '}')
}

// untidyOrders holds the fields in many orders, with escapes in a string that no query reads.
var untidyOrders = func() (orders [1024][]field) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range orders {
		for _, place := range random.Perm(len(fields)) {
			f := fields[place]
			if f.name == "site" {
				f.text = oneOf(`\"K\u00f6ln\"\t2`, `dock\\north\n1`, `Malm\u00f6\/4`)
			}
			orders[i] = append(orders[i], f)
		}
	}
	return orders
}()

// appendUntidy also spells one device id in eight with an escape.
func appendUntidy(b []byte, e *event) []byte {
	start := len(b)
	b = appendObject(b, e, untidyOrders[e.id>>40%uint64(len(untidyOrders))])
	if e.id>>50%8 != 0 {
		return b
	}
	return append(b[:start], bytes.Replace(b[start:], []byte("device-"), []byte(`device\u002d`), 1)...)
}

// appendCSV gives each message its own header, as ASA requires.
func appendCSV(b []byte, e *event) []byte {
	for i := range fields {
		b = append(append(b, fields[i].name...), ',')
	}
	b[len(b)-1] = '\n'
	for i := range fields {
		b = append(fields[i].appendBare(b, e), ',')
	}
	return b[:len(b)-1]
}

func appendAvro(b []byte, e *event) []byte {
	for i := range fields {
		if f := &fields[i]; f.text != nil {
			b = f.appendSized(b, e, 2) // Avro's lengths are zigzag numbers
		} else {
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(f.number(e)))
		}
	}
	return b
}

func appendProtobuf(b []byte, e *event) []byte {
	for i := range fields {
		if f, number := &fields[i], protowire.Number(i+1); f.text != nil {
			b = f.appendSized(protowire.AppendTag(b, number, protowire.BytesType), e, 1)
		} else {
			b = protowire.AppendFixed64(protowire.AppendTag(b, number, protowire.Fixed64Type), math.Float64bits(f.number(e)))
		}
	}
	return b
}

// appendSized puts a multiple of the text's length before it. Every text is short enough for that to be one byte.
func (f *field) appendSized(b []byte, e *event, factor int) []byte {
	start := len(b)
	b = f.text(append(b, 0), e)
	b[start] = byte((len(b) - start - 1) * factor)
	return b
}

func avroSchema() string {
	var members []string
	for _, f := range fields {
		members = append(members, `{"name":"`+f.name+`","type":"`+f.typeName()+`"}`)
	}
	return `{"type":"record","name":"Reading","fields":[` + strings.Join(members, ",") + "]}"
}

func protobufSchema() string {
	var members []string
	for i, f := range fields {
		members = append(members, f.typeName()+" "+f.name+" = "+strconv.Itoa(i+1)+";")
	}
	return `syntax = "proto3"; message Reading {` + strings.Join(members, " ") + "}"
}

func (f *field) typeName() string {
	if f.text != nil {
		return "string"
	}
	return "double"
}

func appendDebezium(b []byte, e *event) []byte {
	b = appendObject(append(b, `{"before":null,"after":`...), e, fields)
	b = append(b, `,"source":{"connector":"postgresql","db":"fleet","schema":"public","table":"readings"},"op":"c","ts_ms":`...)
	return append(strconv.AppendInt(b, e.millis, 10), '}')
}

func newGzipEncoder() encoder {
	var packed bytes.Buffer
	var plain []byte
	writer := gzip.NewWriter(&packed)
	return func(b []byte, e *event) []byte {
		packed.Reset()
		writer.Reset(&packed)
		plain = appendObject(plain[:0], e, fields)
		_, _ = writer.Write(plain) // a bytes.Buffer takes everything
		_ = writer.Close()
		return append(b, packed.Bytes()...)
	}
}
