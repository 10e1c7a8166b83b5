version: 2
project_name: tidemark

builds:
  - main: ./cmd/processor
    binary: processor
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -pgo=cmd/processor/release.pgo]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [README.md, docs, configs, deploy]

checksum:
  name_template: checksums.txt

# Archives go to dist/. Remove this to publish them to the repository's host.
release:
  disable: true
