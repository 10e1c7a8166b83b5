package job

import (
	"strings"
	"testing"
	"time"

	kafkasink "tidemark/internal/sink/kafka"
)

func TestEventHubsIsKnownWhateverTheLogin(t *testing.T) {
	const entra = "sasl: {mechanism: oauthbearer, token_url: 'https://login.example/token', client_id: a, client_secret: b}"
	for settings, want := range map[string]bool{
		"brokers: 'ns.servicebus.windows.net:9093', tls: true, " + entra:                              true,
		"brokers: 'NS.ServiceBus.ChinaCloudApi.cn.:9093', tls: true, " + entra:                        true,
		"brokers: ns.privatelink.servicebus.usgovcloudapi.net, tls: true, " + entra:                   true,
		"brokers: 'gateway:9093', tls: {server_name: ns.servicebus.windows.net}, " + entra:            true,
		"brokers: 'gateway:9093', sasl: {mechanism: plain, username: $ConnectionString, password: p}": true,
		"brokers: 'servicebus.windows.net.example:9093', tls: true, " + entra:                         false,
	} {
		cluster := mustLoad(t, jobWith("kafka: {"+settings+"}")).Kafka
		if cluster.EventHubs != want || (cluster.SessionTimeout == 30*time.Second) != want {
			t.Errorf("%s: Event Hubs %v, session %s", settings, cluster.EventHubs, cluster.SessionTimeout)
		}
	}
}

func TestSASLExtensions(t *testing.T) {
	const login = "kafka: {brokers: a, sasl: {mechanism: oauthbearer, token_url: 'https://login.example', client_id: a, client_secret: b, extensions: "
	equal(t, mustLoad(t, jobWith(login+"{logicalCluster: lkc-1, identityPoolId: pool-2}}}")).Kafka.SASL.Extensions,
		map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"})
	for extensions, want := range map[string]string{
		"{auth: x}": "letters", "{logical_cluster: x}": "letters", `{a: "x\x01auth=y"}`: "ASCII", "{a: }": "is empty", "a=b": "expected a block",
	} {
		if got := refusal(t, jobWith(login+extensions+"}}")); !strings.Contains(got, want) {
			t.Errorf("%s: %s", extensions, got)
		}
	}
}

func TestAtLeastOnce(t *testing.T) {
	equal(t, mustLoad(t, jobWith("outputs: {out: {kafka: {topic: t, at_least_once: true}}}")).Outputs["out"].Kafka, &kafkasink.Options{Topic: "t", AtLeastOnce: true})
}
