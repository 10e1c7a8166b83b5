package redisconn

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/retry"
)

const entraScope = "https://redis.azure.com/.default"

// entraConnectionLife makes the pool replace each connection, and so log in again, before the token that it showed expires.
var entraConnectionLife = cloudlogin.LeastLife - 30*time.Second

func useEntra(options *redis.UniversalOptions, login cloudlogin.Entra) error {
	switch {
	case options.TLSConfig == nil:
		return errors.New("an Entra ID token is sent to Redis only through TLS; start the URL with rediss://")
	case options.Password != "":
		return errors.New("redis.entra takes the place of a password, so take that out of the URL")
	}
	tokens, err := login.Tokens(entraScope)
	options.ConnMaxLifetime = entraConnectionLife
	options.CredentialsProviderContext = func(ctx context.Context) (user, token string, err error) {
		if token, err = tokens.Get(ctx); err != nil || options.Username != "" {
			return options.Username, token, err
		}
		user, err = objectID(token)
		return user, token, err
	}
	return err
}

// objectID reads whom a JSON Web Token was issued to, which Azure takes as the Redis user's name.
func objectID(token string) (string, error) {
	var claims struct{ OID string }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if text, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(text, &claims) == nil && claims.OID != "" {
			return claims.OID, nil
		}
	}
	return "", retry.Permanent(errors.New("the Entra ID token names no object id; give it in the URL, as in rediss://OBJECT_ID@HOST"))
}
