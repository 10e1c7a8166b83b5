package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"tidemark/internal/credential"
	"tidemark/internal/retry"
)

// Locate takes the URL of an object, and gives the store of its bucket and its name there. For a file:// URL there is
// no store, and the name is the file's path.
func Locate(object Options) (store *Store, name string, err error) {
	at, err := ParseURL(object.URL)
	if err != nil || at.Scheme == File {
		return nil, at.Path, retry.Permanent(err)
	}
	object.URL = fmt.Sprintf("%s://%s", at.Scheme, at.Bucket)
	store, err = Open(object)
	return store, at.Path, err
}

// Stat describes an object. If there is none the error is [fs.ErrNotExist].
func (s *Store) Stat(ctx context.Context, name string) (Object, error) {
	objects, err := s.List(ctx, name)
	if err != nil {
		return Object{}, err
	}
	if len(objects) == 0 || objects[0].Name != name {
		return Object{}, s.failed("reading", name, errMissing)
	}
	return objects[0], nil
}

// FromEnvironment is for commands that have no job file. It reads the variables that the clouds' own tools do, and
// never asks a metadata address.
func FromEnvironment(url string) (options Options, err error) {
	at, err := ParseURL(url)
	secret := func(name string) credential.Secret { return credential.Secret(os.Getenv(name)) }
	options.URL = url
	switch at.Scheme {
	case S3:
		options.Access = Access{
			Endpoint:    cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")),
			Region:      cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
			AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: secret("AWS_SECRET_ACCESS_KEY"), SessionToken: secret("AWS_SESSION_TOKEN"),
		}
		if a := options.Access; a.AccessKeyID == "" || a.SecretAccessKey == "" {
			err = cmp.Or(err, errors.New("s3:// needs the environment variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
		}
	case Azure:
		if options.Access.ConnectionString = secret("AZURE_STORAGE_CONNECTION_STRING"); options.Access.ConnectionString == "" {
			err = cmp.Or(err, errors.New("azblob:// needs the environment variable AZURE_STORAGE_CONNECTION_STRING"))
		}
	}
	return options, err
}
