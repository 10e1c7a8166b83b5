package objectstore_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"tidemark/integration/testbed"
	"tidemark/internal/credential"
	"tidemark/internal/objectstore"
	"tidemark/internal/retry"
)

func open(t *testing.T, options objectstore.Options) *objectstore.Store {
	t.Helper()
	store, err := objectstore.Open(options)
	testbed.Check(t, err)
	return store
}

func wantNames(t *testing.T, store *objectstore.Store, prefix string, want ...string) []objectstore.Object {
	t.Helper()
	objects, err := store.List(t.Context(), prefix)
	testbed.Check(t, err)
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	if !slices.Equal(names, want) {
		t.Fatalf("under %q: got %q, want %q", prefix, names, want)
	}
	return objects
}

func wantContent(t *testing.T, store *objectstore.Store, name string, want []byte) {
	t.Helper()
	if got, err := store.Get(t.Context(), name); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes, want %d (%v)", name, len(got), len(want), err)
	}
}

func wantFailure(t *testing.T, err error, permanent bool, text string) {
	t.Helper()
	if err == nil || retry.IsPermanent(err) != permanent || !strings.Contains(err.Error(), text) || objectstore.IsMissing(err) {
		t.Fatalf("got %v (permanent: %v), want %q (permanent: %v)", err, retry.IsPermanent(err), text, permanent)
	}
}

// conform checks what every kind of store promises.
func readsParts(t *testing.T, store *objectstore.Store) {
	part := make([]byte, 3)
	err := errors.Join(store.Put(t.Context(), "digits", []byte("0123456789")), store.GetPart(t.Context(), "digits", part, 4))
	if err != nil || string(part) != "456" {
		t.Errorf("a part is %q: %v", part, err)
	}
	if store.GetPart(t.Context(), "digits", part, 8) == nil {
		t.Error("a part past the end was read")
	}
	if err := errors.Join(store.Delete(t.Context(), "digits"), store.GetPart(t.Context(), "digits", part, 0)); !objectstore.IsMissing(err) {
		t.Errorf("a part of a deleted object: %v", err)
	}
}

func conform(t *testing.T, options objectstore.Options) {
	readsParts(t, open(t, options))
	ctx, root := t.Context(), open(t, options)
	options.URL += "/some where"
	store := open(t, options)
	wantNames(t, store, "")
	testbed.Check(t, root.Put(ctx, "some where else", []byte("x")))
	const odd = "a/é +%20&=#?.json"
	for _, name := range []string{"b", "a/c/d", odd, "ab"} {
		testbed.Check(t, store.Put(ctx, name, []byte(name)))
		wantContent(t, store, name, []byte(name))
	}
	wantNames(t, store, "a", "a/c/d", odd, "ab")
	wantNames(t, store, "a/", "a/c/d", odd)
	wantNames(t, store, "a/c/", "a/c/d")
	before := wantNames(t, store, "b", "b")[0]
	if before.Size != 1 || time.Since(before.Modified).Abs() > time.Hour {
		t.Errorf("listed as %+v", before)
	}
	testbed.Check(t, store.Put(ctx, "b", nil))
	wantContent(t, store, "b", nil)
	if after := wantNames(t, store, "b", "b")[0]; after.Version == before.Version {
		t.Errorf("the version stayed %q", after.Version)
	}

	large := bytes.Repeat([]byte("0123456789abcdefg"), 1<<20) // more than one part
	for _, content := range [][]byte{nil, large[:5], large} {
		testbed.Check(t, store.PutFrom(ctx, "b", bytes.NewReader(content)))
		wantContent(t, store, "b", content)
	}
	for _, size := range []int{3, len(large)} {
		if err := store.PutFrom(ctx, "ab", io.MultiReader(bytes.NewReader(large[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
			t.Error("content that was cut off was stored")
		}
		wantContent(t, store, "ab", []byte("ab"))
	}

	testbed.Check(t, errors.Join(store.Delete(ctx, "b"), store.Delete(ctx, "b")))
	if _, err := store.Get(ctx, "b"); !objectstore.IsMissing(err) || !retry.IsPermanent(err) {
		t.Errorf("reading a deleted object: %v", err)
	}
	wantNames(t, store, "", "a/c/d", odd, "ab")
	for _, name := range []string{"../some where else", "/b", "a//b", ""} {
		wantFailure(t, store.Put(ctx, name, nil), true, "a name cannot")
	}
}

func TestDirectory(t *testing.T) { conform(t, objectstore.Options{URL: "file://" + t.TempDir()}) }

func TestFilesArePrivateUnlessShared(t *testing.T) {
	dir := t.TempDir()
	testbed.Check(t, os.WriteFile(filepath.Join(dir, "usual"), nil, 0o666))
	mode := func(name string) os.FileMode {
		info, err := os.Stat(filepath.Join(dir, name))
		testbed.Check(t, err)
		return info.Mode().Perm()
	}
	testbed.Check(t, open(t, objectstore.Options{URL: "file://" + dir}).Put(t.Context(), "private/a", nil))
	testbed.Check(t, open(t, objectstore.Options{URL: "file://" + dir, Shared: true}).Put(t.Context(), "shared/a", nil))
	if mode("private") != 0o700 || mode("private/a") != 0o600 || mode("shared/a") != mode("usual") {
		t.Errorf("modes: %v %v %v", mode("private"), mode("private/a"), mode("shared/a"))
	}
	wantFailure(t, open(t, objectstore.Options{URL: "file://" + dir}).Put(t.Context(), "usual/a", nil), true, "not a directory")
}

// refusals tries a server with a bucket that it lacks, with a wrong key, and once it is gone.
func refusals(t *testing.T, server *testbed.ObjectServer, wrongKey objectstore.Access) {
	ctx, elsewhere := t.Context(), server.Options
	elsewhere.URL += "-absent"
	_, err := open(t, elsewhere).Get(ctx, "a")
	wantFailure(t, err, true, "does not exist; create it")
	wantFailure(t, open(t, objectstore.Options{URL: server.Options.URL, Access: wrongKey}).Put(ctx, "a", nil), true, "check the credentials")
	testbed.Check(t, server.Close())
	_, err = open(t, server.Options).List(ctx, "")
	wantFailure(t, err, false, "connection refused")
}

func TestS3(t *testing.T) {
	t.Parallel()
	server := testbed.S3(t)
	regionless := server.Options
	regionless.Access.Region = ""
	conform(t, regionless)
	wrong := server.Options.Access
	wrong.SecretAccessKey = "wrong"
	refusals(t, server, wrong)
}

func TestAzure(t *testing.T) {
	t.Parallel()
	server := testbed.Azurite(t)
	conform(t, server.Options)

	endpoint := server.Options.Access.Endpoint
	key, err := azblob.NewSharedKeyCredential(testbed.ObjectAccount, testbed.ObjectKey)
	testbed.Check(t, err)
	signed, err := sas.BlobSignatureValues{ContainerName: testbed.ObjectBucket, Permissions: "rwdl", ExpiryTime: time.Now().Add(time.Hour).UTC()}.SignWithSharedKey(key)
	testbed.Check(t, err)
	for _, access := range []objectstore.Access{
		{Endpoint: endpoint, SAS: credential.Secret("?" + signed.Encode())},
		{ConnectionString: credential.Secret("AccountName=" + testbed.ObjectAccount + ";AccountKey=" + testbed.ObjectKey + ";BlobEndpoint=" + endpoint + ";")},
	} {
		store := open(t, objectstore.Options{URL: server.Options.URL, Access: access})
		testbed.Check(t, store.Put(t.Context(), "login", []byte("x")))
		wantContent(t, store, "login", []byte("x"))
	}

	wrong := server.Options.Access
	wrong.AccountKey = "d3Jvbmc="
	refusals(t, server, wrong)
}
