package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"tidemark/integration/testbed"
)

// digestNexmark reads all that a run has left in its output.
func (l *lab) digestNexmark(ctx context.Context, run nexmarkRun) (d digest, err error) {
	switch {
	case run.files:
		err = d.addFiles(filepath.Join(l.scratch, run.output))
	case run.id != nil:
		var hashes testbed.Hashes
		hashes, err = testbed.ReadHashes(ctx, l.redis.Client, "stats:")
		for _, columns := range hashes {
			d.addRow("", columns)
		}
	default:
		err = l.readTopic(ctx, run.output, func(value []byte) error { return d.addJSON("", value) })
	}
	return d, err
}

// addRow is for rows with no key. It ignores how numbers and times are spelled, and a time with no zone is in UTC.
func (d *digest) addRow(place string, columns map[string]string) {
	sum := xxh3.HashString(place)
	for name, text := range columns {
		if !strings.HasPrefix(name, "_") {
			sum += xxh3.HashStringSeed(plainSpelling(text), xxh3.HashString(name))
		}
	}
	// Hashing the row again keeps a value from standing in for that of another row.
	d.Rows, d.Sum = d.Rows+1, d.Sum+xxh3.HashStringSeed("row", sum)
}

func plainSpelling(text string) string {
	if text == "" || text[0] > '9' || strings.Trim(text, "0123456789") == "" {
		return text
	}
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' {
		if at, err := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z"); err == nil {
			return at.Format(time.RFC3339Nano)
		}
	} else if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return text
}

func (d *digest) addJSON(place string, line []byte) error {
	var row map[string]json.RawMessage
	if err := json.Unmarshal(line, &row); err != nil {
		return err
	}
	columns := make(map[string]string, len(row))
	for name, text := range row {
		columns[name] = string(bytes.Trim(text, `"`)) // both engines escape alike
	}
	d.addRow(place, columns)
	return nil
}

// addFiles counts each row with its folder. Like other readers, it passes over names that start with a dot or an underscore.
func (d *digest) addFiles(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, "_") || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(root, path))
		for line := range bytes.Lines(text) {
			err = errors.Join(err, d.addJSON(filepath.Dir(path), line))
		}
		return err
	})
}

// readTopic gives the committed records of a topic that nothing writes to any more.
func (l *lab) readTopic(ctx context.Context, name string, take func(value []byte) error) error {
	ends, err := l.kafka.Admin.ListEndOffsets(ctx, name)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	// A partition may end with a transaction's marker, so those are read too.
	client, err := kgo.NewClient(kgo.SeedBrokers(l.kafka.Addr), kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 && err == nil {
		fetches := client.PollFetches(ctx)
		err = fetches.Err()
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() && err == nil {
				err = take(record.Value)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return err
}
