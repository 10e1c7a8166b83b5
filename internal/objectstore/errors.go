package objectstore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"tidemark/internal/retry"
)

var (
	errMissing = retry.Permanent(fs.ErrNotExist)
	errBadName = retry.Permanent(errors.New(`a name cannot start with /, or have a part that is empty, "." or ".."`))
)

// IsMissing reports whether the store answered that it has no such object.
func IsMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// refusal explains a server's answer by its status and code. The rest of an answer may repeat the request's signature.
func refusal(status int, code string) error {
	answer := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", status, code))
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return errors.New(answer)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		answer += "; check the credentials, that they may read, write, list and delete there, and this machine's clock"
	case status < http.StatusBadRequest, status == http.StatusNotFound:
		answer += "; check the endpoint and the region"
	}
	return retry.Permanent(errors.New(answer))
}

// unanswered explains a request that got no answer. It leaves out the request's URL, which may hold a signature.
func unanswered(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if retry.IsPermanent(err) {
		return err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return retry.Permanent(fmt.Errorf("%w; name the authority that signed it in tls.ca_file", err))
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return retry.Permanent(fmt.Errorf("%w; the endpoint may need http://", err))
	}
	if IsMissing(err) {
		return errors.New(err.Error()) // a token file is missing, not the object
	}
	return err
}
