// Package cloudlogin gets the credentials of AWS and of Microsoft Entra ID, and renews them, for every connection that
// logs in with them. It asks a metadata address only for settings that say Ambient.
package cloudlogin

import (
	"net/http"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"tidemark/internal/credential"
)

// requestTimeout leaves a connection's own check time to report a login service that is silent.
const requestTimeout = 4 * time.Second

// AWS is a pair of keys or, with Ambient, the role of the pod or machine.
type AWS struct {
	AccessKeyID                   string
	SecretAccessKey, SessionToken credential.Secret
	Ambient                       bool
}

// Credentials gives the keys, and renews a role's before they expire. The region is optional.
func (a AWS) Credentials(region string) *credentials.Credentials {
	if !a.Ambient {
		return credentials.NewStaticV4(a.AccessKeyID, string(a.SecretAccessKey), string(a.SessionToken))
	}
	role := &credentials.IAM{Region: region, Client: &http.Client{Timeout: requestTimeout}}
	// The name is part of the principal, which Kafka does not let a connection change when it logs in again.
	role.EKSIdentity.RoleSessionName = "tidemark"
	return credentials.New(role)
}
