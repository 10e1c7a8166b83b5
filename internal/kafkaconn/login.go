package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tidemark/internal/retry"
)

// errNoToken marks a login that failed before the broker saw any credentials.
var errNoToken = errors.New("no OAuth token")

func mechanism(options Options) (sasl.Mechanism, error) {
	cfg := options.SASL
	user, password := cfg.Username, string(cfg.Password)
	switch cfg.Mechanism {
	case "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	case "oauthbearer":
		if cfg.TokenFile != "" {
			return tokenFromFile(cfg.TokenFile, cfg.Extensions), nil
		}
		return tokenFromEndpoint(cfg), nil
	case "aws-msk-iam":
		return iamLogin(cfg.AWS), nil
	case "entra":
		return entraLogin(options)
	}
	return nil, fmt.Errorf("unknown SASL mechanism %q; use plain, scram-sha-256, scram-sha-512, oauthbearer, aws-msk-iam or entra", cfg.Mechanism)
}

// tokenFromFile reads the file at each login, since whatever wrote it also renews it.
func tokenFromFile(path string, extensions map[string]string) sasl.Mechanism {
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		text, err := os.ReadFile(path)
		if err != nil {
			return oauth.Auth{}, retry.Permanent(fmt.Errorf("%w: %w", errNoToken, err))
		}
		token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
		if token == "" { // not permanent: it may be in the middle of a renewal
			return oauth.Auth{}, fmt.Errorf("%w: %s is empty", errNoToken, path)
		}
		return oauth.Auth{Token: token, Extensions: extensions}, nil
	})
}

// tokenFromEndpoint uses the client-credentials grant, and keeps each token until shortly before it expires.
func tokenFromEndpoint(cfg *SASL) sasl.Mechanism {
	grant := clientcredentials.Config{
		ClientID: cfg.Username, ClientSecret: string(cfg.Password), TokenURL: cfg.TokenURL, Scopes: cfg.Scopes,
	}
	tokens := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 4 * time.Second}))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			return oauth.Auth{}, tokenError(err, cfg.Username)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: cfg.Extensions}, nil
	})
}

// tokenError leaves out the endpoint's reply, which may repeat the secret.
func tokenError(err error, clientID string) error {
	reply, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("%w: %w", errNoToken, err)
	}
	status := reply.Response.StatusCode
	err = fmt.Errorf("%w: the token endpoint answered %d %s to client %q", errNoToken, status, http.StatusText(status), clientID)
	if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return err
	}
	return retry.Permanent(fmt.Errorf("%w; check token_url, the client's id and secret, and the scopes", err))
}
