package objectstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/retry"
)

// partSize is how much of a streamed object is held at once. S3 takes 10,000 parts, so such an object may have 156 GiB.
const partSize = 16 << 20

type bucket struct {
	client *minio.Client
	name   string
}

func newBucket(name string, access Access) (service, error) {
	endpoint, err := url.Parse(cmp.Or(access.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Path != "" && endpoint.Path != "/" {
		return nil, errors.New("the endpoint takes only a scheme, a host and a port; the bucket goes in the URL")
	}
	transport, err := newTransport(access.TLS)
	if err != nil {
		return nil, err
	}
	login := cloudlogin.AWS{
		AccessKeyID: access.AccessKeyID, SecretAccessKey: access.SecretAccessKey, SessionToken: access.SessionToken, Ambient: access.Ambient,
	}.Credentials(access.Region)
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: login, Secure: endpoint.Scheme == "https", Region: access.Region, Transport: onlyS3{transport}, MaxRetries: 1,
	})
	return bucket{client, name}, err
}

// onlyS3 refuses a 404 that is not S3's own, such as a proxy's. The client would report it as a missing object.
type onlyS3 struct{ http.RoundTripper }

func (o onlyS3) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := o.RoundTripper.RoundTrip(request)
	if err == nil && answer.StatusCode == http.StatusNotFound && !strings.Contains(answer.Header.Get("Content-Type"), "xml") {
		answer.Body.Close()
		return nil, refusal(answer.StatusCode, "")
	}
	return answer, err
}

func (b bucket) put(ctx context.Context, key string, content io.Reader, size int64) error {
	// With the MD5 sum the server checks what it got, so the body needs no signature in chunks, which not every server reads.
	options := minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true, DisableContentSha256: true}
	_, err := b.client.PutObject(ctx, b.name, key, content, size, options)
	return err
}

func (b bucket) open(ctx context.Context, key string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	return content, err
}

func (b bucket) openPart(ctx context.Context, key string, offset, size int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+size-1); err != nil {
		return nil, err
	}
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, options)
	return content, err
}

func (b bucket) list(ctx context.Context, prefix string) (objects []Object, err error) {
	for o := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if o.Err != nil {
			return nil, o.Err
		}
		objects = append(objects, Object{o.Key, o.Size, o.LastModified, o.ETag})
	}
	return objects, ctx.Err() // the listing just ends when the context does
}

func (b bucket) remove(ctx context.Context, key string) error {
	return b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{})
}

func (bucket) explain(err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return unanswered(err)
	}
	switch answer.Code {
	case minio.NoSuchKey:
		return errMissing
	case minio.NoSuchBucket:
		return retry.Permanent(errors.New("the bucket does not exist; create it, or correct the URL"))
	case "RequestTimeout", "BadDigest", "IncompleteBody", "OperationAborted", "NoSuchUpload":
		return errors.New("the server answered " + answer.Code)
	}
	return refusal(answer.StatusCode, answer.Code)
}
