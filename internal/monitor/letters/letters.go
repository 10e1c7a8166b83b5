// Package letters shows dead letters to people and exports them to programs. Their bytes come from
// producers, so none reaches a terminal unescaped.
package letters

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"tidemark/internal/record"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
)

const (
	pageSize     = 200
	excerptRunes = 300
)

// Each visits the letters stored so far, oldest first; if reason is not empty, only those that have it.
func Each(ctx context.Context, store *redissink.DeadLetters, reason record.Reason, visit func(*sink.StoredLetter) error) error {
	// The newest letter fixes the end, as a job may add them faster than we read.
	newest, err := store.Latest(ctx, 1)
	if len(newest) == 0 {
		return err
	}
	for after := ""; ; {
		page, err := store.Read(ctx, after, pageSize)
		if len(page) == 0 {
			return err
		}
		for _, letter := range page {
			if letter.StoredAt > newest[0].StoredAt {
				return nil
			}
			if after = letter.ID; reason != "" && letter.Reason != reason {
				continue
			}
			if err := visit(&letter); err != nil {
				return err
			}
		}
	}
}

// Shown is a letter as people see it, all in printable text.
type Shown struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Source  string    `json:"source"`
	Detail  string    `json:"detail"`
	Payload string    `json:"payload"` // its beginning
}

// Show prepares a letter for people.
func Show(letter *sink.StoredLetter) Shown {
	source := letter.Origin
	if letter.Topic != "" {
		source += ", topic " + letter.Topic
	}
	if letter.Partition >= 0 {
		source += fmt.Sprintf(", partition %d, offset %d", letter.Partition, letter.Offset)
	}
	return Shown{
		Time: letter.StoredAt.Go(), Reason: Printable(string(letter.Reason)), Source: Printable(source),
		Detail: Printable(letter.Detail), Payload: Excerpt(string(letter.Payload)),
	}
}

// Excerpt gives the beginning of a text, made Printable.
func Excerpt(text string) string {
	start := fmt.Sprintf("%.*s", excerptRunes, text)
	if len(start) < len(text) {
		start += "…"
	}
	return Printable(start)
}

// Printable writes control characters, and bytes that are not UTF-8, as Go escapes.
func Printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if !unicode.IsGraphic(r) || !utf8.ValidString(character) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		out.WriteString(character)
		text = text[size:]
	}
	return out.String()
}

type exported struct {
	ID        string        `json:"id"`
	Time      time.Time     `json:"time"`
	Reason    record.Reason `json:"reason"`
	Detail    string        `json:"detail"`
	Origin    string        `json:"origin"`
	Topic     string        `json:"topic,omitempty"`
	Partition *int32        `json:"partition,omitempty"`
	Offset    *int64        `json:"offset,omitempty"`
	Run       string        `json:"run"`
	Task      string        `json:"task"`
	Payload   *string       `json:"payload,omitempty"`
	Binary    []byte        `json:"payload_base64,omitempty"`
	CutFrom   int           `json:"cut_from,omitempty"`
}

// Export writes a letter as a line of JSON from which its stored payload can be had byte for byte.
func Export(w io.Writer, letter *sink.StoredLetter) error {
	line := exported{
		ID: letter.ID, Time: letter.StoredAt.Go(), Reason: letter.Reason, Detail: letter.Detail, Origin: letter.Origin,
		Topic: letter.Topic, Run: letter.Run, Task: letter.Task, Binary: letter.Payload, CutFrom: letter.CutFrom,
	}
	if letter.Partition >= 0 {
		line.Partition, line.Offset = &letter.Partition, &letter.Offset
	}
	if utf8.Valid(letter.Payload) {
		line.Payload, line.Binary = new(string(letter.Payload)), nil
	}
	text, err := json.Marshal(line)
	if err == nil {
		_, err = fmt.Fprintln(w, escapeControls(string(text)))
	}
	return err
}

// escapeControls escapes what JSON lets pass and a terminal acts on: DEL, the C1 set and direction marks.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
