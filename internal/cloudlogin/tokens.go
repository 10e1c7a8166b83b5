package cloudlogin

import (
	"context"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

const (
	// renewBefore is also how long before its expiry Azure's library stops giving out a token that it keeps.
	renewBefore = 5 * time.Minute
	// LeastLife is how long a token still lasts when it is given out in place of one that could not be had.
	LeastLife = 150 * time.Second
)

// Tokens gives the tokens of one Entra ID login for one service. It is safe for concurrent use.
type Tokens struct {
	source azcore.TokenCredential
	scope  string
	latest chan azcore.AccessToken // empty during a call; unlike a mutex, waiting for it can be cancelled
}

// Tokens asks for nothing until the first Get.
func (e Entra) Tokens(scope string) (*Tokens, error) {
	source, err := e.Credential(&http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the body holds the secret
	})
	t := &Tokens{source: source, scope: scope, latest: make(chan azcore.AccessToken, 1)}
	t.latest <- azcore.AccessToken{}
	return t, err
}

// Get keeps a token until shortly before it expires.
func (t *Tokens) Get(ctx context.Context) (string, error) {
	var token azcore.AccessToken
	select {
	case token = <-t.latest:
		defer func() { t.latest <- token }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if time.Until(token.ExpiresOn) < renewBefore {
		renewed, err := t.source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{t.scope}})
		if err == nil {
			token = renewed
		} else if time.Until(token.ExpiresOn) < LeastLife {
			return "", err
		}
	}
	return token.Token, nil
}
