package job

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/credential"
	"tidemark/internal/format"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

var (
	address       = regexp.MustCompile(`^(?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?$`)
	kafkaVersion  = regexp.MustCompile(`^\d+(\.\d+){1,2}$`)
	eventHubsHost = regexp.MustCompile(`(?i)\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)\.?(:\d+)?$`)

	// The forms that RFC 7628 gives a SASL extension.
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[!-~ \t\r\n]+$`)
)

func readKafka(n node) *kafkaconn.Options {
	if n.absent() {
		return nil
	}
	s := n.sectionOr("brokers")
	defer s.close()
	return readCluster(s)
}

// clusterKeys are the keys that readCluster reads.
var clusterKeys = []string{"brokers", "event_hubs", "tls", "sasl", "max_version", "session_timeout"}

func readCluster(s *section) *kafkaconn.Options {
	cluster := &kafkaconn.Options{TLS: readTLS(s.get("tls")), MaxVersion: s.get("max_version").checked(checkKafkaVersion)}
	if hubs := s.get("event_hubs"); hubs.absent() {
		cluster.Brokers, cluster.SASL = readAddresses(s.need("brokers")), readSASL(s.get("sasl"))
	} else {
		s.refuse("comes from the event_hubs connection string, so leave it out", "brokers", "sasl")
		useEventHubs(cluster, hubs)
	}
	if sasl := cluster.SASL; sasl != nil && s.get("tls").absent() && (sasl.Mechanism == "aws-msk-iam" || sasl.Mechanism == "entra") {
		s.get("sasl").fail("%s needs tls: true beside sasl", sasl.Mechanism)
	}
	sessionTimeout := "10s"
	if cluster.EventHubs = isEventHubs(cluster); cluster.EventHubs {
		sessionTimeout = "30s" // the least that Microsoft advises
	}
	cluster.SessionTimeout = s.get("session_timeout").or(sessionTimeout).duration(100*value.Millisecond, value.Hour)
	return cluster
}

func checkKafkaVersion(version string) error {
	if !kafkaVersion.MatchString(version) {
		return errors.New("expected a Kafka version such as 2.1")
	}
	return nil
}

func readAddresses(n node) []string {
	addresses := n.list()
	if slices.ContainsFunc(addresses, func(a string) bool { return !address.MatchString(a) && !strings.Contains(a, "${") }) {
		n.fail("expected addresses of the form host:port, with no scheme or password")
	}
	return addresses
}

// eventHubsUser is the user name that goes with a connection string.
const eventHubsUser = "$ConnectionString"

// isEventHubs knows the service by its login or, as an Entra token looks like any other, by its name in one of Azure's clouds.
func isEventHubs(k *kafkaconn.Options) bool {
	return k.SASL != nil && k.SASL.Username == eventHubsUser ||
		k.TLS != nil && eventHubsHost.MatchString(k.TLS.ServerName) ||
		slices.ContainsFunc(k.Brokers, eventHubsHost.MatchString)
}

func useEventHubs(k *kafkaconn.Options, n node) {
	connection := n.checked(func(text string) error {
		broker, err := eventHubsBroker(text)
		k.Brokers = []string{broker}
		return err
	})
	k.SASL = &kafkaconn.SASL{Mechanism: "plain", Username: eventHubsUser, Password: credential.Secret(connection)}
	if k.TLS == nil {
		k.TLS = &credential.TLS{}
	}
}

func eventHubsBroker(connection string) (string, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(connection, ";") {
		key, content, _ := strings.Cut(field, "=")
		fields[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(content)
	}
	if fields["sharedaccesssignature"] != "" {
		return "", errors.New("the Kafka endpoint of Event Hubs takes no SharedAccessSignature; use a connection string with a SharedAccessKey")
	}
	endpoint, err := url.Parse(fields["endpoint"])
	if err != nil || endpoint.Hostname() == "" || fields["sharedaccesskeyname"] == "" || fields["sharedaccesskey"] == "" {
		return "", errors.New("expected a connection string: Endpoint=sb://NAMESPACE.servicebus.windows.net/;SharedAccessKeyName=NAME;SharedAccessKey=KEY")
	}
	if endpoint.Port() != "" {
		return endpoint.Host, nil
	}
	return net.JoinHostPort(endpoint.Hostname(), "9093"), nil
}

// readTLS takes true, false or a block.
func readTLS(n node) *credential.TLS {
	if n.yaml != nil && isNull(n.yaml) {
		n.fail("is empty; write true, false or a block")
	}
	if !n.isBlock() {
		if n.boolean() {
			return &credential.TLS{}
		}
		return nil
	}
	s := n.section()
	defer s.close()
	tls := &credential.TLS{
		CAFile:     s.get("ca_file").file(),
		CertFile:   s.get("cert_file").file(),
		KeyFile:    s.get("key_file").file(),
		ServerName: s.get("server_name").text(),
	}
	if (tls.CertFile == "") != (tls.KeyFile == "") {
		n.fail("a client certificate needs both cert_file and key_file")
	}
	return tls
}

func readSASL(n node) *kafkaconn.SASL {
	if n.absent() {
		return nil
	}
	s := n.section()
	defer s.close()
	// No default: plain would send the password, as it is, to a broker that wanted SCRAM.
	sasl := &kafkaconn.SASL{Mechanism: s.need("mechanism").choice("plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam", "entra")}
	switch sasl.Mechanism {
	case "aws-msk-iam":
		sasl.AWS = readAWS(s, sasl.Mechanism, readAmbient(s))
		return sasl
	case "entra":
		sasl.Entra = readEntra(s)
		return sasl
	}
	s.refuse("needs mechanism: aws-msk-iam or entra", "ambient_credentials")
	if sasl.Mechanism != "oauthbearer" {
		s.refuse("needs mechanism: oauthbearer", "token_file", "token_url", "client_id", "client_secret", "scopes", "extensions")
		sasl.Username, sasl.Password = s.need("username").text(), s.need("password").secret()
		return sasl
	}
	s.refuse("does not apply to oauthbearer, which takes token_file, or token_url with client_id and client_secret", "username", "password")
	sasl.Extensions = readExtensions(s.get("extensions"))
	if sasl.TokenFile = s.get("token_file").file(); sasl.TokenFile != "" {
		s.refuse("cannot stand beside token_file", "token_url", "client_id", "client_secret", "scopes")
		return sasl
	}
	sasl.TokenURL = s.need("token_url").checked(checkWebURL)
	sasl.Username, sasl.Password = s.need("client_id").text(), s.need("client_secret").secret()
	sasl.Scopes = s.get("scopes").list()
	return sasl
}

func readExtensions(n node) map[string]string {
	if n.absent() {
		return nil
	}
	extensions := map[string]string{}
	for _, e := range n.entries() {
		if !extensionName.MatchString(e.name) || e.name == "auth" {
			n.fail("an extension's name has only letters, as in logicalCluster, and is not auth")
		} else if e.absent() {
			e.fail("is empty")
		} else {
			extensions[e.name] = e.checked(checkExtension)
		}
	}
	return extensions
}

func checkExtension(text string) error {
	if !extensionValue.MatchString(text) {
		return errors.New("may hold only printable ASCII")
	}
	return nil
}

// checkWebURL keeps passwords out of URLs, which HTTP errors quote.
func checkWebURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("expected a URL that starts with https:// or http://")
	case parsed.User != nil:
		return errors.New("credentials go in their own settings, not in the URL")
	}
	return nil
}

func readRegistry(n node) *format.Registry {
	if n.absent() {
		return nil
	}
	s := n.sectionOr("url")
	defer s.close()
	return &format.Registry{
		URL:      s.need("url").checked(checkWebURL),
		Username: s.get("username").text(),
		Password: s.get("password").secret(),
		TLS:      readTLS(s.get("tls")),
	}
}

func readRedis(n node) redisconn.Options {
	if n.absent() {
		return redisconn.Options{}
	}
	s := n.sectionOr("url")
	defer s.close()
	redis := redisconn.Options{
		URL:              credential.Secret(s.need("url").checked(checkRedisURL)),
		Addresses:        readAddresses(s.get("addresses")),
		SentinelMaster:   s.get("sentinel_master").text(),
		SentinelPassword: s.get("sentinel_password").secret(),
		TLS:              readTLS(s.get("tls")),
		AcceptEviction:   s.get("accept_eviction").boolean(),
	}
	if entra := s.get("entra"); !entra.absent() {
		block := entra.section()
		redis.Entra = new(readEntra(block))
		block.close()
	}
	if redis.SentinelMaster == "" {
		s.refuse("needs sentinel_master", "sentinel_password")
	}
	return redis
}

func checkRedisURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	// An unescaped /, ? or # ends the authority early, and the password would then be dialled, and logged, as a host.
	case strings.Contains(text, "@") && (err != nil || parsed.User == nil || strings.Contains(parsed.Path+parsed.Fragment, "@")):
		return errors.New("expected redis://USER:PASSWORD@HOST:PORT, with any of / ? # % or a space in the password percent-encoded")
	case err != nil || parsed.Host == "" || parsed.Scheme != "redis" && parsed.Scheme != "rediss":
		return errors.New("expected redis://HOST:PORT, or rediss:// for TLS")
	}
	return nil
}
