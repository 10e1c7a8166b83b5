package trigger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	maxBodyBytes = 4096
	sendWithin   = 10 * time.Second
)

// Handler takes a Command as JSON, or an empty body, for the trigger that the path's {name} gives.
// Whoever serves it checks the token.
func Handler(send func(ctx context.Context, name string, c Command) (*Run, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		c, err := readCommand(w, request)
		if err != nil {
			reply(w, http.StatusBadRequest, "error", "expected no body, or JSON with from and to, rerun, stop or start: "+err.Error())
			return
		}
		ctx, cancel := context.WithTimeout(request.Context(), sendWithin)
		defer cancel()
		switch queued, err := send(ctx, request.PathValue("name"), c); {
		case errors.As(err, new(Refusal)):
			reply(w, http.StatusUnprocessableEntity, "error", err.Error())
		case err != nil:
			reply(w, http.StatusServiceUnavailable, "error", err.Error())
		case queued == nil:
			reply(w, http.StatusOK, "stopped", c.Stop)
		default:
			reply(w, http.StatusAccepted, "run", queued.ID)
		}
	})
}

func readCommand(w http.ResponseWriter, request *http.Request) (c Command, err error) {
	// Ignoring ?from=... would run the whole log.
	if request.URL.RawQuery != "" {
		return c, errors.New("the URL takes no parameters")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return c, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	// So would {"stop": false}, or a template whose times came out empty.
	if err = decoder.Decode(&c); err == nil && c == (Command{}) && bytes.ContainsRune(body, ':') {
		err = errors.New("the fields given ask for nothing")
	}
	return c, err
}

func reply[T string | bool | uint64](w http.ResponseWriter, status int, name string, content T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]T{name: content})
}
