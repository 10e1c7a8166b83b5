package kafkaconn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"tidemark/internal/retry"
)

// refusals are the broker's answers that only a change of settings cures, each with the way out.
var refusals = map[*kerr.Error]string{
	kerr.UnsupportedSaslMechanism:           "the listener does not offer this SASL mechanism; check sasl.mechanism and the port",
	kerr.IllegalSaslState:                   "the listener takes no SASL login; remove sasl, or use the port that does",
	kerr.TopicAuthorizationFailed:           "grant this user Describe on the topic, and Read on an input or Write on an output",
	kerr.GroupAuthorizationFailed:           "grant this user Read on the groups whose names start with the job's",
	kerr.TransactionalIDAuthorizationFailed: "grant this user Write on the transactional ids that start with the job's name",
	kerr.ClusterAuthorizationFailed:         "grant this user IdempotentWrite on the cluster",
	kerr.InvalidTopicException:              "a topic's name has up to 249 letters, digits, '.', '_' and '-'",
	kerr.InvalidGroupID:                     "give the job another name",
	kerr.InconsistentGroupProtocol:          "another application uses a consumer group of this name; stop it, or give the job another name",
	kerr.InvalidSessionTimeout:              "set session_timeout within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms",
	kerr.GroupMaxSizeReached:                "run fewer instances, or raise the broker's group.max.size",
	kerr.UnsupportedCompressionType:         "the topic holds zstd, which needs protocol 2.1; raise or remove max_version",
	kerr.UnsupportedVersion:                 "the broker does not speak this protocol version; check max_version",
}

// Classify marks the errors that time cannot cure as permanent, and adds the way out. It returns others unchanged.
func (c *Cluster) Classify(err error) error {
	if err == nil || retry.IsPermanent(err) {
		return err
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return c.loginRefused()
	}
	if answer, ok := errors.AsType[*kerr.Error](err); ok && refusals[answer] != "" {
		return retry.Permanent(fmt.Errorf("%w (%s)", err, refusals[answer]))
	}
	// franz-go does not export these two.
	if text := err.Error(); strings.Contains(text, "broker is too old") || strings.Contains(text, "request key is unknown") {
		if c.cfg.MaxVersion != "" {
			return c.refuse("takes no version of a request that max_version %s allows (%w); raise or remove max_version", c.cfg.MaxVersion, err)
		}
		return c.refuse("does not offer a request that the job needs (%w)", err)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.refuse("has a TLS certificate that we cannot trust (%w); check tls.ca_file and tls.server_name", bad.Err)
	}
	// crypto/tls does not export the type of an alert from the peer.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return c.certificateRefused()
	}
	return err
}

// loginRefused leaves out the broker's own words, which may quote a token.
func (c *Cluster) loginRefused() error {
	switch {
	case c.cfg.SASL.Mechanism == "oauthbearer":
		return c.refuse("refused the OAuth token; check its issuer, audience, scopes and expiry, and any sasl.extensions that the service needs")
	case c.cfg.SASL.Mechanism == "aws-msk-iam":
		return c.refuse("refused the IAM login; check the keys or role, that its policy allows kafka-cluster:Connect, and this machine's clock")
	case c.cfg.SASL.Mechanism == "entra":
		return c.refuse("refused the Entra ID token; check the tenant, and that the identity has a data role on the namespace")
	case c.cfg.EventHubs:
		return c.refuse("refused the credentials; check the connection string and its policy's rights")
	}
	return c.refuse("refused the credentials of user %q (%s); check the username, password and mechanism",
		c.cfg.SASL.Username, c.cfg.SASL.Mechanism)
}

func (c *Cluster) certificateRefused() error {
	return c.refuse("wants a TLS client certificate that it trusts; check tls.cert_file and tls.key_file")
}

func (c *Cluster) refuse(format string, args ...any) error {
	return retry.Permanent(fmt.Errorf("%s %w", c, fmt.Errorf(format, args...)))
}
