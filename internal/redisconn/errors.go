package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"tidemark/internal/fault"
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
	{"CROSSSLOT", "connect to the Cluster's own nodes, not through a proxy"},
	{"DENIED Redis is running in protected mode", "give the server a password"},
	{"tls: certificate required", "give a client certificate in the job's redis settings"},
}

// Classify marks the errors of a Redis call that retrying cannot cure as fault.Permanent, and adds the way out.
// Network errors, OOM, LOADING, READONLY, BUSY, CLUSTERDOWN and the like pass with time, and stay as they are.
func Classify(err error) error {
	if err == nil || fault.IsPermanent(err) {
		return err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fault.Permanent(fmt.Errorf("%w; check the CA file and server name in the job's redis settings", err))
	}
	for _, reply := range incurable {
		if strings.Contains(err.Error(), reply.sign) {
			return fault.Permanent(fmt.Errorf("%w; %s", err, reply.remedy))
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
