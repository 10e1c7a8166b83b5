package job

import (
	"strings"
	"testing"

	"tidemark/internal/cloudlogin"
)

func TestCloudLogins(t *testing.T) {
	const kafka = "kafka: {brokers: a, tls: true, sasl: {mechanism: "
	equal(t, mustLoad(t, jobWith(kafka+"AWS_MSK_IAM, access_key_id: i, secret_access_key: k}}")).Kafka.SASL.AWS, cloudlogin.AWS{AccessKeyID: "i", SecretAccessKey: "k"})
	equal(t, mustLoad(t, jobWith(kafka+"entra, ambient_credentials: true, client_id: i}}")).Kafka.SASL.Entra, cloudlogin.Entra{Ambient: true, ClientID: "i"})
	equal(t, mustLoad(t, jobWith("redis: {url: 'rediss://a', entra: {tenant_id: t, client_id: i, client_secret: s}}")).Redis.Entra,
		&cloudlogin.Entra{TokenURL: "https://login.microsoftonline.com/t/oauth2/v2.0/token", ClientID: "i", ClientSecret: "s"})
	for settings, want := range map[string]string{
		kafka + "aws-msk-iam}}": "or ambient_credentials: true",
		kafka + "entra}}":       "or ambient_credentials: true",
		kafka + "entra, ambient_credentials: true, client_secret: s}}":             "cannot stand beside",
		kafka + "plain, username: u, password: p, ambient_credentials: true}}":     "needs mechanism: aws-msk-iam or entra",
		"kafka: {brokers: a, sasl: {mechanism: entra, ambient_credentials: true}}": "needs tls",
		"redis: {url: 'rediss://a', entra: {client_id: i}}":                        "or ambient_credentials: true",
	} {
		if got := refusal(t, jobWith(settings)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", settings, got)
		}
	}
}
