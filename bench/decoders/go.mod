module tidemark/bench/decoders

go 1.26.8

require (
	github.com/go-faster/jx v1.2.0
	github.com/goccy/go-json v0.12.0
	tidemark v0.0.0
)

require (
	github.com/bufbuild/protocompile v0.14.1 // indirect
	github.com/go-faster/errors v0.7.1 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/segmentio/asm v1.2.1 // indirect
	github.com/twmb/avro v1.11.0 // indirect
	github.com/twmb/franz-go/pkg/sr v1.9.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace tidemark => ../..
