package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/retry"
)

// errNoSignature is to IAM what errNoToken is to OAuth.
var errNoSignature = errors.New("no IAM signature")

// entraLogin asks for tokens for the Event Hubs namespace, which is known by its host name.
func entraLogin(cfg Options) (sasl.Mechanism, error) {
	namespace, _, _ := strings.Cut(cfg.Brokers[0], ":")
	if cfg.TLS != nil && cfg.TLS.ServerName != "" {
		namespace = cfg.TLS.ServerName
	}
	tokens, err := cfg.SASL.Entra.Tokens("https://" + strings.TrimSuffix(namespace, ".") + "/.default")
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := tokens.Get(ctx)
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("%w: %w", errNoToken, err)
		}
		return oauth.Auth{Token: token}, nil
	}), err
}

// iamLogin signs each login with the keys of the moment. The client logs in again before the broker ends a session.
func iamLogin(login cloudlogin.AWS) sasl.Mechanism {
	source := login.Credentials("")
	return signer{aws.ManagedStreamingIAM(func(context.Context) (aws.Auth, error) {
		keys, err := source.GetWithContext(nil)
		if err != nil {
			return aws.Auth{}, fmt.Errorf("%w: asking for the role of this pod or machine: %w", errNoSignature, err)
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
	})}
}

// signer explains the one failure of signing itself: a broker's name that holds no region.
type signer struct{ sasl.Mechanism }

func (s signer) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, message, err := s.Mechanism.Authenticate(ctx, host)
	if err != nil && !errors.Is(err, errNoSignature) {
		err = retry.Permanent(fmt.Errorf("%w: %w; set the environment variable AWS_REGION", errNoSignature, err))
	}
	return session, message, err
}
