package kafkaconn

import (
	"time"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/credential"
)

// Options says how to reach one cluster. The names of its fields are part of a job's stored definition.
type Options struct {
	Brokers        []string
	TLS            *credential.TLS
	SASL           *SASL
	EventHubs      bool   // the brokers are Azure Event Hubs, whose limits then apply
	MaxVersion     string // caps the protocol, as in "2.1"
	SessionTimeout time.Duration
}

// SASL holds Kafka credentials.
type SASL struct {
	Mechanism string // plain, scram-sha-256, scram-sha-512, oauthbearer, aws-msk-iam or entra
	Username  string
	Password  credential.Secret
	// For oauthbearer: a file with the token, read at each login, or an endpoint for the client-credentials
	// grant, where Username and Password are the client's id and secret.
	TokenFile string
	TokenURL  string
	Scopes    []string
	// Extensions go to the broker with the token (KIP-342).
	Extensions map[string]string

	AWS   cloudlogin.AWS   // for aws-msk-iam
	Entra cloudlogin.Entra // for entra
}
