package trigger

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"tidemark/internal/job"
)

const (
	// Route is the pattern under which Handler is served.
	Route = "POST /triggers/{name}"

	maxBodyBytes = 4096
	sendWithin   = 10 * time.Second
)

// Handler takes a Command as JSON, or an empty body, from a caller who bears the trigger's token.
func Handler(j *job.Job, send func(ctx context.Context, name string, c Command) (*Run, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t, err := j.Trigger(request.PathValue("name"))
		if err != nil || t.Token == "" {
			reply(w, http.StatusNotFound, "error", "no trigger of that name has a token")
			return
		}
		if !bears(request, t.Token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, http.StatusUnauthorized, "error", "send the trigger's token as Authorization: Bearer TOKEN")
			return
		}
		c, err := readCommand(w, request)
		if err != nil {
			reply(w, http.StatusBadRequest, "error", "expected no body, or JSON with from and to, rerun, stop or start: "+err.Error())
			return
		}
		ctx, cancel := context.WithTimeout(request.Context(), sendWithin)
		defer cancel()
		switch queued, err := send(ctx, t.Name, c); {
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

// bears compares digests, so that the time taken does not tell even the token's length.
func bears(request *http.Request, token job.Secret) bool {
	scheme, given, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func readCommand(w http.ResponseWriter, request *http.Request) (c Command, err error) {
	// Ignoring ?from=... would run the whole log.
	if request.URL.RawQuery != "" {
		return c, errors.New("the URL takes no parameters")
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&c); errors.Is(err, io.EOF) {
		err = nil
	}
	return c, err
}

func reply[T string | bool | uint64](w http.ResponseWriter, status int, name string, content T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]T{name: content})
}
