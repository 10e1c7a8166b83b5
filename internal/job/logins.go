package job

import (
	"tidemark/internal/cloudlogin"
)

var (
	awsKeys   = []string{"access_key_id", "secret_access_key", "session_token"}
	entraKeys = []string{"tenant_id", "token_url", "client_id", "client_secret"}
)

func readAmbient(s *section) bool { return s.get("ambient_credentials").essentially().boolean() }

// readAWS reads the login that a service needs.
func readAWS(s *section, service string, ambient bool) cloudlogin.AWS {
	login := cloudlogin.AWS{
		AccessKeyID: s.get("access_key_id").text(), SecretAccessKey: s.get("secret_access_key").secret(),
		SessionToken: s.get("session_token").secret(), Ambient: ambient,
	}
	if ambient {
		s.refuse("cannot stand beside ambient_credentials", awsKeys...)
	} else if login.AccessKeyID == "" || login.SecretAccessKey == "" {
		s.fail("%s needs access_key_id and secret_access_key, or ambient_credentials: true", service)
	}
	return login
}

// readEntraKeys reads an Entra ID login in a block that may hold another kind instead.
func readEntraKeys(s *section, ambient bool) cloudlogin.Entra {
	login := cloudlogin.Entra{
		ClientID: s.get("client_id").text(), ClientSecret: s.get("client_secret").secret(),
		TokenURL: s.get("token_url").checked(checkWebURL), Ambient: ambient,
	}
	if tenant := s.get("tenant_id").checked(checkPlainName); tenant != "" {
		s.refuse("cannot stand beside tenant_id", "token_url")
		login.TokenURL = "https://login.microsoftonline.com/" + tenant + "/oauth2/v2.0/token"
	}
	return login
}

func readEntra(s *section) cloudlogin.Entra {
	login := readEntraKeys(s, readAmbient(s))
	if login.Ambient {
		s.refuse("cannot stand beside ambient_credentials", "tenant_id", "token_url", "client_secret")
	} else if login.TokenURL == "" || login.ClientID == "" || login.ClientSecret == "" {
		s.fail("Entra ID needs tenant_id, client_id and client_secret, or ambient_credentials: true")
	}
	return login
}
