package testbed

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/testcontainers/testcontainers-go"
)

// The account that secured servers accept.
const (
	User     = "tester"
	Password = "testbed-secret"
)

// Where a secured container finds the authority's certificate, and its own key and certificate.
const (
	authorityPath = "/tmp/ca.pem"
	identityPath  = "/tmp/server.pem"
)

// OAuthToken returns an unsecured JWT for [User], which a secured Kafka accepts until it expires.
func OAuthToken(expires time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, User, expires.Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

// Certificates names the PEM files that a client of one secured server needs.
type Certificates struct {
	CAFile            string // the authority that signed both the server and the client
	CertFile, KeyFile string // the client's identity, for mutual TLS
}

// ClientConfig trusts the server and presents the client's certificate.
func (c Certificates) ClientConfig() (*tls.Config, error) {
	authority, readErr := os.ReadFile(c.CAFile)
	identity, loadErr := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{identity}}, errors.Join(readErr, loadErr)
}

// issueCertificates makes a new authority. It returns the client's files, and an option that gives a container the server's.
func (r *resources) issueCertificates() (Certificates, testcontainers.ContainerCustomizer, error) {
	authority, err := issue("testbed authority", nil)
	if err != nil {
		return Certificates{}, nil, err
	}
	host, hostErr := issue("localhost", authority)
	client, clientErr := issue(User, authority)
	dir, dirErr := os.MkdirTemp("", "testbed-tls-")
	r.own(func() error { return os.RemoveAll(dir) })
	if err := errors.Join(hostErr, clientErr, dirErr); err != nil {
		return Certificates{}, nil, err
	}
	files := Certificates{filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.pem"), filepath.Join(dir, "client-key.pem")}
	forServer := testcontainers.WithFiles(
		containerFile(authorityPath, authority.certificatePEM),
		containerFile(identityPath, slices.Concat(host.keyPEM, host.certificatePEM)),
	)
	return files, forServer, errors.Join(
		os.WriteFile(files.CAFile, authority.certificatePEM, 0o600),
		os.WriteFile(files.CertFile, client.certificatePEM, 0o600),
		os.WriteFile(files.KeyFile, client.keyPEM, 0o600),
	)
}

func containerFile(path string, content []byte) testcontainers.ContainerFile {
	return testcontainers.ContainerFile{ContainerFilePath: path, Reader: bytes.NewReader(content), FileMode: 0o644}
}

type identity struct {
	template               *x509.Certificate
	key                    *ecdsa.PrivateKey
	certificatePEM, keyPEM []byte
}

// issue makes an identity that is valid for loopback. With no issuer, it makes an authority.
func issue(name string, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	issued := &identity{key: key, template: &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		IsCA:                  issuer == nil,
		BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = issued
	}
	certificate, signErr := x509.CreateCertificate(rand.Reader, issued.template, issuer.template, key.Public(), issuer.key)
	keyBytes, keyErr := x509.MarshalPKCS8PrivateKey(key)
	issued.certificatePEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	issued.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})
	return issued, errors.Join(signErr, keyErr)
}
