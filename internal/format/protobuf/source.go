package protobuf

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	protoparser "github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	_ "google.golang.org/genproto/googleapis/type/calendarperiod" // these register google/type/*.proto
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// confluentFiles, like Google's types, are imported by registered schemas without a reference.
// meta.proto only declares custom options, which are never interpreted.
var confluentFiles = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent;`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
}

func compileProtoFile(ctx context.Context, name string, sources *protocompile.SourceResolver) (protoreflect.FileDescriptor, error) {
	find := func(path string) (protocompile.SearchResult, error) {
		found, err := sources.FindFileByPath(path)
		if err == nil {
			return parseProto(path, found.Source)
		}
		if text, ok := confluentFiles[path]; ok {
			return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
		}
		if file, unknown := protoregistry.GlobalFiles.FindFileByPath(path); unknown == nil && strings.HasPrefix(path, "google/type/") {
			return protocompile.SearchResult{Desc: file}, nil
		}
		return found, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find))}
	files, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("the Protobuf schema is not valid: %w", err)
	}
	return files[0], nil
}

// parseProto reads a file as Confluent's registry does, which is less strictly than protoc.
func parseProto(path string, source io.Reader) (none protocompile.SearchResult, _ error) {
	if file, ok := source.(io.Closer); ok {
		defer file.Close()
	}
	text, err := io.ReadAll(source)
	if err != nil {
		return none, err
	}
	handler := reporter.NewHandler(nil)
	tree, err := protoparser.Parse(path, bytes.NewReader(text), handler)
	if err != nil {
		return none, err
	}
	// The registry prints a map as a repeated message with this option. The compiler takes that only from a
	// descriptor, at the price of line numbers in its errors.
	spellsOutMaps := bytes.Contains(text, []byte("map_entry"))
	parsed, err := protoparser.ResultFromAST(tree, !spellsOutMaps, handler)
	if err != nil {
		return none, err
	}
	relaxOptions(parsed.FileDescriptorProto().ProtoReflect())
	if spellsOutMaps {
		return protocompile.SearchResult{Proto: parsed.FileDescriptorProto()}, nil
	}
	return protocompile.SearchResult{ParseResult: parsed}, nil
}

// relaxOptions drops the custom options of a descriptor and its parts, none of which changes the encoding,
// and applies map_entry.
func relaxOptions(descriptor protoreflect.Message) {
	if message, ok := descriptor.Interface().(*descriptorpb.DescriptorProto); ok {
		applyMapEntry(message)
	}
	descriptor.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case !field.IsList():
			relaxOptions(v.Message())
		case field.Name() == "uninterpreted_option":
			dropCustomOptions(v.List())
		default:
			for i := range v.List().Len() {
				relaxOptions(v.List().Get(i).Message())
			}
		}
		return true
	})
}

func dropCustomOptions(options protoreflect.List) {
	kept := 0
	for i := range options.Len() {
		if option := options.Get(i); !option.Message().Interface().(*descriptorpb.UninterpretedOption).GetName()[0].GetIsExtension() {
			options.Set(kept, option)
			kept++
		}
	}
	options.Truncate(kept)
}

func applyMapEntry(message *descriptorpb.DescriptorProto) {
	options := message.GetOptions().GetUninterpretedOption()
	at := slices.IndexFunc(options, func(option *descriptorpb.UninterpretedOption) bool {
		return option.GetName()[0].GetNamePart() == "map_entry"
	})
	if at < 0 {
		return
	}
	fields := message.GetField()
	isEntry := options[at].GetIdentifierValue() == "true" && len(fields) == 2 && fields[0].GetNumber() == 1 && fields[1].GetNumber() == 2
	message.Options.MapEntry, message.Options.UninterpretedOption = &isEntry, slices.Delete(options, at, at+1)
}
