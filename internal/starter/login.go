package starter

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Login says how to reach a secured cluster. It holds no secret: the job file names the variables that do.
type Login struct {
	Kind                      string // one of LoginKinds, or "" for none
	TLS                       bool
	CAFile, CertFile, KeyFile string
}

const (
	eventHubs    = "event-hubs"
	passwordKeys = `username: "${KAFKA_USERNAME}", password: "${KAFKA_PASSWORD}"`
)

// saslKeys gives the settings of each SASL mechanism.
var saslKeys = map[string]string{
	"plain": passwordKeys, "scram-sha-256": passwordKeys, "scram-sha-512": passwordKeys,
	"oauthbearer": `token_url: "${KAFKA_TOKEN_URL}", client_id: "${KAFKA_CLIENT_ID}", client_secret: "${KAFKA_CLIENT_SECRET}"`,
	"aws-msk-iam": `access_key_id: "${AWS_ACCESS_KEY_ID}", secret_access_key: "${AWS_SECRET_ACCESS_KEY}", session_token: "${AWS_SESSION_TOKEN:-}"`,
	"entra":       `tenant_id: "${AZURE_TENANT_ID}", client_id: "${AZURE_CLIENT_ID}", client_secret: "${AZURE_CLIENT_SECRET}"`,
}

// LoginKinds lists the ways to log in.
func LoginKinds() []string { return append(slices.Sorted(maps.Keys(saslKeys)), eventHubs) }

// block gives the lines under the job file's kafka key.
func (l Login) block(brokers []string) (string, error) {
	lines := fmt.Sprintf("  brokers: %q\n", strings.Join(brokers, ","))
	switch kind := strings.ToLower(l.Kind); {
	case kind == eventHubs:
		lines = "  event_hubs: \"${EVENT_HUBS_CONNECTION_STRING}\"\n"
	case saslKeys[kind] != "":
		lines += fmt.Sprintf("  sasl: {mechanism: %s, %s}\n", kind, saslKeys[kind])
	case kind != "":
		return "", fmt.Errorf("--login is one of %s; the secrets come from environment variables", strings.Join(LoginKinds(), ", "))
	}
	var files []string
	for _, file := range []struct{ key, path string }{{"ca_file", l.CAFile}, {"cert_file", l.CertFile}, {"key_file", l.KeyFile}} {
		if file.path == "" {
			continue
		}
		// A relative path would count from the job file, which may be written elsewhere.
		absolute, err := filepath.Abs(file.path)
		if err != nil {
			return "", err
		}
		files = append(files, fmt.Sprintf("%s: %q", file.key, absolute))
	}
	switch {
	case files != nil:
		lines += "  tls: {" + strings.Join(files, ", ") + "}\n"
	case l.TLS:
		lines += "  tls: true\n"
	}
	return lines, nil
}

// registrySetting names a schema registry, and its login if the environment holds one.
func registrySetting(url string) string {
	if os.Getenv("SCHEMA_REGISTRY_USERNAME") == "" {
		return fmt.Sprintf("%q", url)
	}
	return fmt.Sprintf(`{url: %q, username: "${SCHEMA_REGISTRY_USERNAME}", password: "${SCHEMA_REGISTRY_PASSWORD}"}`, url)
}
