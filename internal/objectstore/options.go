package objectstore

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"tidemark/internal/credential"
)

// Options says where a store is and how to reach it. Only the URL, which holds no secret, is ever encoded.
type Options struct {
	URL    string
	Access Access `json:"-"`
	// Shared lets others read a directory's files, as far as the umask allows. Otherwise only the user can.
	Shared bool `json:"-"`
}

// Access says how to reach a cloud's storage. It holds one way to log in.
type Access struct {
	Endpoint string // http:// or https://; the cloud's own if empty
	TLS      *credential.TLS
	// Ambient logs in as the machine or pod that the job runs on. Nothing else ever asks a metadata address.
	Ambient bool

	// For S3.
	Region                        string
	AccessKeyID                   string
	SecretAccessKey, SessionToken credential.Secret

	// For Azure.
	Account                           string
	AccountKey, ConnectionString, SAS credential.Secret
	TokenURL, ClientID                string // with Ambient, ClientID picks one of several identities
	ClientSecret                      credential.Secret
}

// Scheme is a kind of storage, as its URLs name it.
type Scheme string

// The kinds of storage.
const (
	File  Scheme = "file"
	S3    Scheme = "s3"
	Azure Scheme = "azblob"
)

// Location is the parts of a URL.
type Location struct {
	Scheme Scheme
	Bucket string // or container; empty for File
	Path   string // absolute for File; otherwise with no / at either end
}

var bucketName = regexp.MustCompile(`^[\w$][\w.-]*$`)

// IsURL tells a URL, of any scheme, from a path.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// FileURL gives the URL of a local path.
func FileURL(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	return "file://" + filepath.ToSlash(absolute), err
}

// ParseURL takes the path as it is written, with no percent-encoding. Its errors quote nothing, since a wrong URL may hold a secret.
func ParseURL(url string) (Location, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	at := Location{Scheme: Scheme(strings.ToLower(scheme))}
	switch at.Scheme {
	case File:
		if at.Path = filepath.FromSlash(rest); !filepath.IsAbs(at.Path) {
			return at, errors.New("a file:// URL takes an absolute path, as in file:///var/lib/tidemark")
		}
		return at, nil
	case S3, Azure:
		at.Bucket, at.Path, _ = strings.Cut(strings.TrimSuffix(rest, "/"), "/")
		if strings.ContainsAny(rest, "?@") || strings.Contains(at.Bucket, ":") {
			return at, errors.New("credentials and the endpoint go in their own settings, not in the URL")
		}
		if bucketName.MatchString(at.Bucket) && (at.Path == "" || fs.ValidPath(at.Path) && at.Path != ".") {
			return at, nil
		}
	}
	return at, errors.New("expected s3://BUCKET/PATH, azblob://CONTAINER/PATH or file:///PATH")
}
