// Package http posts rows as JSON arrays, as Azure Functions and webhooks take them.
//
// An endpoint cannot say which rows it has, so after a crash or a lost reply it gets some again. Each row has an id
// that is the same in every copy.
package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

const (
	// IDField is the same in every copy of a row, and differs between rows.
	IDField = "_id"
	// maxBatchBytes is ASA's default for Azure Functions. A larger row goes alone.
	maxBatchBytes = 256 << 10
	// maxRetryAfter keeps one wrong header from holding a job for days.
	maxRetryAfter = time.Hour
)

type poster struct {
	client   client
	options  *Options
	idPrefix string

	// A Write that is repeated goes on where it failed.
	next      uint64            // the position of the first row that is neither sent nor dropped
	dropped   map[uint64]string // the reason for each row of that Write that was refused
	notBefore time.Time         // as Retry-After asked
	limit     int               // of a request's bytes, lowered by each 413

	rows   []byte // each row's JSON, after a comma
	ends   []int
	fields []value.Field
	id     []byte
}

func (p *poster) Write(ctx context.Context, results *record.Results, stopAtRejected bool) ([]sink.Rejection, error) {
	if wait := time.Until(p.notBefore); wait > 0 {
		return nil, fmt.Errorf("%s asked for a pause, of which %s is left", p.options.Destination(), wait.Round(time.Second))
	}
	if p.next <= results.First {
		p.next, p.dropped = results.First, map[uint64]string{}
	}
	p.encode(results)
	for first := int(p.next - results.First); first < results.Rows.Len(); first = int(p.next - results.First) {
		rejections, err := sink.Bisect(first, p.batchEnd(first), stopAtRejected, func(first, end int) (string, error) {
			refusal, err := p.post(ctx, first, end)
			if refused := refusal != ""; err == nil && (!refused || end-first == 1 && !stopAtRejected) {
				if p.next = results.First + uint64(end); refused {
					p.dropped[p.next-1] = refusal
				}
			}
			return refusal, err
		})
		if err != nil {
			return nil, err
		}
		if stopAtRejected && len(rejections) > 0 {
			return rejections, nil
		}
	}
	var rejections []sink.Rejection
	for position, reason := range p.dropped {
		rejections = append(rejections, sink.Rejection{Row: int(position - results.First), Reason: reason})
	}
	slices.SortFunc(rejections, func(a, b sink.Rejection) int { return a.Row - b.Row })
	return rejections, nil
}

func (p *poster) encode(results *record.Results) {
	p.rows, p.ends = p.rows[:0], append(p.ends[:0], 0)
	for row := range results.Rows.Len() {
		p.fields = results.AppendFields(p.fields[:0], row)
		// A column of that name is the user's own id.
		if !slices.ContainsFunc(p.fields, func(field value.Field) bool { return field.Name == IDField }) {
			p.id = strconv.AppendUint(append(p.id[:0], p.idPrefix...), results.First+uint64(row), 10)
			p.fields = append(p.fields, value.Field{Name: IDField, Value: value.UnsafeText(p.id)})
		}
		p.rows = value.AppendJSON(append(p.rows, ','), value.Record(p.fields))
		p.ends = append(p.ends, len(p.rows))
	}
}

func (p *poster) batchEnd(first int) int {
	if p.limit == 0 {
		p.limit = maxBatchBytes
	}
	end := first + 1
	for end < min(first+p.options.Batch, len(p.ends)-1) && p.ends[end+1]-p.ends[first] < p.limit {
		end++
	}
	return end
}

// post sends some rows, and gives the reason if the endpoint refuses them for what they hold.
// No message quotes the URL or the answer's body, either of which may hold a secret.
func (p *poster) post(ctx context.Context, first, end int) (refusal string, err error) {
	// The transport may still read the body after an early answer, so it is not reused.
	body := slices.Concat([]byte("["), p.rows[p.ends[first]+1:p.ends[end]], []byte("]"))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(p.options.Endpoint.URL), bytes.NewReader(body))
	if err != nil {
		return "", retry.Permanent(errors.New("its URL is not valid"))
	}
	request.Header.Set("Content-Type", "application/json")
	for name, text := range p.options.Endpoint.Headers {
		request.Header.Set(name, string(text))
	}
	response, err := p.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", fmt.Errorf("%s: %w", p.options.Destination(), failure.Err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	status := response.StatusCode
	if status/100 == 2 {
		return "", nil
	}
	answer := fmt.Sprintf("%s answered %d %s", p.options.Destination(), status, http.StatusText(status))
	switch {
	case status == http.StatusRequestEntityTooLarge && end-first > 1:
		p.limit = min(p.limit, len(body)/2+1)
		return answer, nil
	case status == http.StatusRequestEntityTooLarge, status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		return answer, nil
	case status/100 == 3:
		return "", retry.Permanent(errors.New(answer + ", and only 307 and 308 to the same host are followed; put the final address in url"))
	}
	p.notBefore = retryAfter(response.Header.Get("Retry-After"))
	return "", errors.New(answer)
}

// retryAfter reads a number of seconds or a date. Anything else gives a time that has passed.
func retryAfter(header string) time.Time {
	at, _ := http.ParseTime(header)
	wait := time.Until(at)
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		wait = time.Duration(seconds) * time.Second
	}
	return time.Now().Add(min(max(wait, 0), maxRetryAfter))
}

func (*poster) Verify(context.Context) error { return nil }

func (*poster) Close() {}
