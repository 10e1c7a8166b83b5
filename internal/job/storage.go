package job

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/objectstore"
)

var (
	cloudKeys = []string{"endpoint", "tls", "ambient_credentials"}
	s3Keys    = append([]string{"region"}, awsKeys...)
	azureKeys = append([]string{"account", "account_key", "connection_string", "sas"}, entraKeys...)

	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
)

// readStorage reads a place in object storage: a URL, or a block that has one.
func readStorage(n node) *objectstore.Options {
	if n.absent() {
		return nil
	}
	s := n.sectionOr("url")
	defer s.close()
	return new(readStorageKeys(s, s.need("url")))
}

// readStorageKeys reads a URL, or a directory's path, and the settings beside it that say how to reach it.
func readStorageKeys(s *section, url node) (options objectstore.Options) {
	var at objectstore.Location
	options.URL = url.text()
	url.checked(func(text string) (err error) {
		if !objectstore.IsURL(text) {
			if options.URL, err = objectstore.FileURL(url.file()); err != nil {
				return err
			}
		}
		at, err = objectstore.ParseURL(options.URL)
		return err
	})
	switch at.Scheme {
	case objectstore.File:
		s.refuse("applies only to s3:// and azblob://", slices.Concat(cloudKeys, s3Keys, azureKeys)...)
	case objectstore.S3:
		s.refuse("applies only to azblob://", azureKeys...)
		options.Access = readS3Access(s)
	case objectstore.Azure:
		s.refuse("applies only to s3://", s3Keys...)
		options.Access = readAzureAccess(s)
	default: // the URL is wrong, or waits for a variable
		for _, key := range slices.Concat(cloudKeys, s3Keys, azureKeys) {
			s.get(key)
		}
	}
	return options
}

func readCloudAccess(s *section) objectstore.Access {
	return objectstore.Access{
		Endpoint: s.get("endpoint").checked(checkEndpoint),
		TLS:      readTLS(s.get("tls")),
		Ambient:  readAmbient(s),
	}
}

func checkEndpoint(text string) error {
	if strings.Contains(text, "?") {
		return errors.New("a signature goes in sas, not in the endpoint")
	}
	return checkWebURL(text)
}

func checkPlainName(text string) error {
	if !plainName.MatchString(text) {
		return errors.New("expected a name of letters, digits, dots and hyphens")
	}
	return nil
}

func readS3Access(s *section) objectstore.Access {
	access := readCloudAccess(s)
	access.Region = s.get("region").checked(checkPlainName)
	login := readAWS(s, "s3://", access.Ambient)
	access.AccessKeyID, access.SecretAccessKey, access.SessionToken = login.AccessKeyID, login.SecretAccessKey, login.SessionToken
	return access
}

func readAzureAccess(s *section) objectstore.Access {
	access := readCloudAccess(s)
	access.Account = s.get("account").checked(checkPlainName)
	access.AccountKey, access.SAS = s.get("account_key").secret(), s.get("sas").secret()
	access.ConnectionString = s.get("connection_string").secret()
	entra := readEntraKeys(s, access.Ambient)
	access.TokenURL, access.ClientID, access.ClientSecret = entra.TokenURL, entra.ClientID, entra.ClientSecret
	logins := []bool{access.ConnectionString != "", access.AccountKey != "", access.SAS != "", access.ClientSecret != "", access.Ambient}
	switch {
	case len(slices.DeleteFunc(logins, func(given bool) bool { return !given })) != 1:
		s.fail("azblob:// needs exactly one of connection_string, account_key, sas, client_secret and ambient_credentials: true")
	case access.ConnectionString != "":
		s.refuse("comes from the connection string, so leave it out", "account", "endpoint")
	case access.Account == "" && (access.Endpoint == "" || access.AccountKey != ""):
		s.fail("azblob:// needs account, the name of the storage account")
	case access.ClientSecret != "" && (access.ClientID == "" || access.TokenURL == ""):
		s.fail("client_secret needs client_id and tenant_id")
	}
	return access
}
