package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/testcontainers/testcontainers-go"
	"github.com/twmb/franz-go/pkg/kadm"
)

// SecureListeners holds the further addresses of a secured broker. The SASL ones take PLAIN, SCRAM-SHA-256
// and SCRAM-SHA-512 with [User] and [Password], and OAUTHBEARER with [OAuthToken].
type SecureListeners struct {
	Certificates
	TLS           string
	MutualTLS     string
	SASL          string // over TLS
	SASLPlaintext string
}

// secure adds the secured listeners to the settings, and returns the option that installs their certificates.
func (k *Kafka) secure(settings brokerSettings) (forServer testcontainers.ContainerCustomizer, err error) {
	listen := func(name, protocol string) string {
		addr := k.publish()
		settings.listen(name, protocol, addr, addr)
		return addr
	}
	k.Secure = SecureListeners{
		TLS:           listen("TLS", "SSL"),
		MutualTLS:     listen("MTLS", "SSL"),
		SASL:          listen("SASL", "SASL_SSL"),
		SASLPlaintext: listen("SASLPLAIN", "SASL_PLAINTEXT"),
	}
	maps.Copy(settings, brokerSettings{
		"ssl.keystore.type":                  "PEM",
		"ssl.keystore.location":              identityPath,
		"ssl.truststore.type":                "PEM",
		"ssl.truststore.location":            authorityPath,
		"listener.name.mtls.ssl.client.auth": "required",
		"sasl.enabled.mechanisms":            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
	})
	for mechanism, login := range map[string]string{
		"plain":         fmt.Sprintf("plain.PlainLoginModule required user_%s=%q;", User, Password),
		"scram-sha-256": "scram.ScramLoginModule required;",
		"scram-sha-512": "scram.ScramLoginModule required;",
		"oauthbearer":   `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	} {
		for _, listener := range []string{"sasl", "saslplain"} {
			settings["listener.name."+listener+"."+mechanism+".sasl.jaas.config"] = "org.apache.kafka.common.security." + login
		}
	}
	k.Secure.Certificates, forServer, err = k.issueCertificates()
	return forServer, err
}

// addSCRAMUser sends a request for each mechanism, since Kafka refuses one that names a user twice.
func (k *Kafka) addSCRAMUser(ctx context.Context) error {
	mechanisms := []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}
	for _, mechanism := range mechanisms {
		user := kadm.UpsertSCRAM{User: User, Password: Password, Mechanism: mechanism, Iterations: 4096}
		altered, err := k.Admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{user})
		if err := errors.Join(err, altered.Error()); err != nil {
			return fmt.Errorf("adding the SCRAM user: %w", err)
		}
	}
	return await(ctx, func() error {
		users, err := k.Admin.DescribeUserSCRAMs(ctx, User)
		if len(users[User].CredInfos) < len(mechanisms) {
			return errors.Join(err, errors.New("the broker does not know the SCRAM user yet"))
		}
		return nil
	})
}
