package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"tidemark/internal/objectstore"
)

// The fixed credentials of the object servers, and the bucket or container that each starts with.
const (
	ObjectAccount = "tidemark"
	ObjectKey     = "dGlkZW1hcmstdGVzdGJlZC1rZXk="
	ObjectBucket  = "testbed"
)

// ObjectServer is SeaweedFS or Azurite, on loopback.
type ObjectServer struct {
	*Process
	// Options reach the root of [ObjectBucket].
	Options objectstore.Options
	// Settings says the same as Options.Access, as keys for a flow mapping of a job file.
	Settings string
}

// S3 starts SeaweedFS until the test ends. It skips the test if `weed` is not installed.
func S3(t testing.TB) *ObjectServer {
	t.Helper()
	dir, addr := t.TempDir(), FreeAddr()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, ObjectAccount, ObjectKey)
	Check(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.port=" + portOf(addr),
	}
	for _, port := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+port+"="+portOf(FreeAddr()))
	}
	access := objectstore.Access{Endpoint: "http://" + addr, Region: "us-east-1", AccessKeyID: ObjectAccount, SecretAccessKey: ObjectKey}
	s := &ObjectServer{
		Process:  startInstalled(t, dir, nil, "weed", args...),
		Options:  objectstore.Options{URL: "s3://" + ObjectBucket, Access: access},
		Settings: fmt.Sprintf("endpoint: %q, region: us-east-1, access_key_id: %s, secret_access_key: %q", access.Endpoint, ObjectAccount, ObjectKey),
	}
	client, err := minio.New(addr, &minio.Options{Creds: credentials.NewStaticV4(ObjectAccount, ObjectKey, ""), Region: access.Region, MaxRetries: 1})
	Check(t, err)
	s.awaitReady(t, func(ctx context.Context) error {
		return client.MakeBucket(ctx, ObjectBucket, minio.MakeBucketOptions{})
	})
	return s
}

// Azurite starts Azurite's Blob service until the test ends. It skips the test if `azurite-blob` is not installed.
func Azurite(t testing.TB) *ObjectServer {
	t.Helper()
	addr := FreeAddr()
	access := objectstore.Access{Endpoint: "http://" + addr + "/" + ObjectAccount, Account: ObjectAccount, AccountKey: ObjectKey}
	s := &ObjectServer{
		Process: startInstalled(t, t.TempDir(), []string{"AZURITE_ACCOUNTS=" + ObjectAccount + ":" + ObjectKey}, "azurite-blob",
			"--blobHost", loopback, "--blobPort", portOf(addr), "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"),
		Options:  objectstore.Options{URL: "azblob://" + ObjectBucket, Access: access},
		Settings: fmt.Sprintf("endpoint: %q, account: %s, account_key: %q", access.Endpoint, ObjectAccount, ObjectKey),
	}
	key, err := container.NewSharedKeyCredential(ObjectAccount, ObjectKey)
	Check(t, err)
	options := &container.ClientOptions{}
	options.Retry.MaxRetries = -1
	client, err := container.NewClientWithSharedKeyCredential(access.Endpoint+"/"+ObjectBucket, key, options)
	Check(t, err)
	s.awaitReady(t, func(ctx context.Context) error {
		_, err := client.Create(ctx, nil)
		return err
	})
	return s
}

// startInstalled gives the program none of the caller's environment, which may hold a cloud's credentials.
func startInstalled(t testing.TB, dir string, env []string, program string, args ...string) *Process {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
		t.Skipf("%s is not installed; .ci/install installs it", program)
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = dir, append(env, "PATH="+os.Getenv("PATH"), "HOME="+dir, "TMPDIR="+dir)
	process, err := StartProcess(command)
	Check(t, err)
	t.Cleanup(func() { Check(t, process.Close()) })
	return process
}

// awaitReady makes the bucket, and waits until it takes an object.
func (s *ObjectServer) awaitReady(t testing.TB, makeBucket func(context.Context) error) {
	t.Helper()
	store, err := objectstore.Open(s.Options)
	Check(t, err)
	Eventually(t, func() error {
		if s.Exited() {
			t.Fatalf("the object server exited:\n%s", lastLines(s.Stdout()+s.Log()))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		made := makeBucket(ctx) // it fails if an earlier try made it
		if err := store.Put(ctx, "ready", []byte("ready")); err != nil {
			return errors.Join(made, err)
		}
		return store.Delete(ctx, "ready")
	})
}
