package objectstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	azcontainer "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/retry"
)

type container struct{ client *azcontainer.Client }

func newContainer(name string, access Access) (service, error) {
	transport, err := newTransport(access.TLS)
	if err != nil {
		return nil, err
	}
	web := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	options := &azcontainer.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: web, Retry: policy.RetryOptions{MaxRetries: -1}}}
	url := strings.TrimSuffix(cmp.Or(access.Endpoint, "https://"+access.Account+".blob.core.windows.net"), "/") + "/" + name
	var c container
	switch {
	case access.ConnectionString != "":
		if c.client, err = azcontainer.NewClientFromConnectionString(string(access.ConnectionString), name, options); err != nil {
			err = errors.New("expected a connection string such as DefaultEndpointsProtocol=https;AccountName=NAME;AccountKey=KEY")
		}
	case access.AccountKey != "":
		key, keyErr := azcontainer.NewSharedKeyCredential(access.Account, string(access.AccountKey))
		if keyErr != nil {
			return nil, errors.New("the account key is not Base64 text")
		}
		c.client, err = azcontainer.NewClientWithSharedKeyCredential(url, key, options)
	case access.SAS != "":
		c.client, err = azcontainer.NewClientWithNoCredential(url+"?"+strings.TrimPrefix(string(access.SAS), "?"), options)
	case !strings.HasPrefix(url, "https://"):
		err = errors.New("an Entra ID token is sent only to an https:// endpoint")
	default:
		login, loginErr := cloudlogin.Entra{
			TokenURL: access.TokenURL, ClientID: access.ClientID, ClientSecret: access.ClientSecret, Ambient: access.Ambient,
		}.Credential(web)
		if loginErr != nil {
			return nil, loginErr
		}
		c.client, err = azcontainer.NewClient(url, login, options)
	}
	return c, err
}

func (c container) put(ctx context.Context, key string, content io.Reader, size int64) error {
	options := &blockblob.UploadStreamOptions{BlockSize: partSize}
	if size >= 0 {
		options.BlockSize = min(size+1, partSize) // what is less than one block goes in one request
	}
	_, err := c.client.NewBlockBlobClient(key).UploadStream(ctx, content, options)
	return err
}

func (c container) open(ctx context.Context, key string) (io.ReadCloser, error) {
	answer, err := c.client.NewBlobClient(key).DownloadStream(ctx, nil)
	return answer.Body, err
}

func (c container) openPart(ctx context.Context, key string, offset, size int64) (io.ReadCloser, error) {
	answer, err := c.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: size}})
	return answer.Body, err
}

func (c container) list(ctx context.Context, prefix string) (objects []Object, err error) {
	pages := c.client.NewListBlobsFlatPager(&azcontainer.ListBlobsFlatOptions{Prefix: &prefix, Include: azcontainer.ListBlobsInclude{Metadata: true}})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, blob := range orZero(page.Segment).BlobItems {
			// Data Lake accounts list their folders too.
			if about := orZero(blob.Properties); orZero(blob.Metadata["hdi_isfolder"]) != "true" {
				objects = append(objects, Object{orZero(blob.Name), orZero(about.ContentLength), orZero(about.LastModified), string(orZero(about.ETag))})
			}
		}
	}
	return objects, nil
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (c container) remove(ctx context.Context, key string) error {
	_, err := c.client.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func (container) explain(err error) error {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return unanswered(err)
	}
	switch code := bloberror.Code(answer.ErrorCode); code {
	case bloberror.BlobNotFound:
		return errMissing
	case bloberror.ContainerNotFound:
		return retry.Permanent(errors.New("the container does not exist; create it, or correct the URL"))
	case bloberror.InvalidBlockList: // another writer of the same name finished first
		return errors.New("the server answered " + answer.ErrorCode)
	}
	return refusal(answer.StatusCode, answer.ErrorCode)
}
