package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/retry"
)

const (
	checkCredentials = "check the user and password"
	grantPermission  = "grant the Redis user the permissions listed in docs/redis.md"
)

// incurable lists the replies that retrying cannot change. Scripts and Sentinel bury them in longer messages.
var incurable = []struct{ sign, remedy string }{
	{"NOAUTH", "put the password in the URL, as in redis://:PASSWORD@HOST"},
	{"WRONGPASS", checkCredentials},
	{"invalid password", checkCredentials},
	{"without any password configured", "take the password out of the URL"},
	{"NOPERM", grantPermission},
	{"ACL failure in script", grantPermission},
	{"The user executing the script", grantPermission},
	{"DB index is out of range", "check the database number in the URL"},
	{"WRONGTYPE", "something else has written to a key under " + Namespace + "; delete that key"},
	{"CROSSSLOT", useOtherClustering},
	{"DENIED Redis is running in protected mode", "give the server a password"},
	{"tls: certificate required", "give a client certificate in the job's redis settings"},
}

// unsupported lists, in lower case, how servers and proxies say that they lack a command or that form of it.
var unsupported = []string{
	"unknown command", "unknown subcommand", "unknown redis command", "wrong number of arg", "syntax error", "noproto",
	"command is not allowed", "not allowed from script", "not supported", "unsupported", "command is disabled", "support disabled",
	"invalid stream id", "error compiling script", "non local key", "undeclared key",
}

func isUnsupported(err error) bool {
	return errors.As(err, new(redis.Error)) &&
		slices.ContainsFunc(unsupported, func(sign string) bool { return strings.Contains(strings.ToLower(err.Error()), sign) })
}

// withoutArguments drops the echo of a refused command's arguments, which may hold a password.
func withoutArguments(reply error) string {
	text, _, _ := strings.Cut(reply.Error(), ", with args beginning with")
	return text
}

// Classify marks the errors of a Redis call that retrying cannot cure as retry.Permanent, and adds the way out.
// Network errors, OOM, LOADING, READONLY, BUSY, CLUSTERDOWN and the like pass with time, and stay as they are.
func Classify(err error) error {
	if err == nil || retry.IsPermanent(err) {
		return err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return retry.Permanent(fmt.Errorf("%w; check the CA file and server name in the job's redis settings", err))
	}
	if isUnsupported(err) {
		return retry.Permanent(fmt.Errorf("%s; Tidemark needs Redis 6.0 or later, with the commands listed in docs/redis.md", withoutArguments(err)))
	}
	for _, reply := range incurable {
		if strings.Contains(err.Error(), reply.sign) {
			return retry.Permanent(fmt.Errorf("%w; %s", err, reply.remedy))
		}
	}
	return err
}

// explain classifies a failure to connect, and names the usual cause of those that say little.
func explain(err error) error {
	for _, silence := range []error{io.EOF, syscall.ECONNRESET, os.ErrDeadlineExceeded, context.DeadlineExceeded} {
		if errors.Is(err, silence) {
			return fmt.Errorf("no answer (%w); check the address, and whether it takes TLS (rediss://) or not (redis://)", err)
		}
	}
	return Classify(err)
}
