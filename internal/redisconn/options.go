package redisconn

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"tidemark/internal/cloudlogin"
	"tidemark/internal/credential"
)

// Options says how to reach the Redis that holds results and checkpoints.
type Options struct {
	URL              credential.Secret // redis:// or rediss://; for Sentinel or Cluster, the first address
	Addresses        []string
	SentinelMaster   string
	SentinelPassword credential.Secret
	TLS              *credential.TLS
	Entra            *cloudlogin.Entra // in place of a password
	AcceptEviction   bool
}

// protocol is RESP2: we use no push messages, and go-redis would look for them before each reply.
const protocol = 2

// errMalformedURL quotes nothing, since any part of a malformed URL may be the password.
var errMalformedURL = errors.New("the Redis URL is malformed: write redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], " +
	"or rediss:// for TLS, with no options after it, and percent-encode any of / ? # @ % in the password")

func clientOptions(cfg Options) (*redis.UniversalOptions, error) {
	url := strings.TrimSpace(string(cfg.URL))
	parsed, err := redis.ParseURL(url)
	if err != nil || parsed.Network != "tcp" || strings.ContainsAny(url, "?#") {
		return nil, errMalformedURL
	}
	options := &redis.UniversalOptions{
		Addrs:            []string{parsed.Addr},
		DB:               parsed.DB,
		Username:         parsed.Username,
		Password:         parsed.Password,
		MasterName:       cfg.SentinelMaster,
		SentinelPassword: string(cfg.SentinelPassword),
		TLSConfig:        parsed.TLSConfig,

		Protocol:                 protocol,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		// Callers retry with backoff and report each failure, so the client gives up early.
		MaxRetries:            1,
		DialerRetries:         1,
		DialTimeout:           3 * time.Second,
		ReadTimeout:           10 * time.Second,
		WriteTimeout:          10 * time.Second,
		ContextTimeoutEnabled: true,
	}
	for _, address := range cfg.Addresses {
		if !slices.Contains(options.Addrs, address) {
			options.Addrs = append(options.Addrs, address)
		}
	}
	if err := configureTLS(options, cfg.TLS); err != nil || cfg.Entra == nil {
		return options, err
	}
	return options, useEntra(options, *cfg.Entra)
}

// configureTLS checks certificates against the URL's host if that is the only address, since managed Clusters
// announce their nodes by IP address. Otherwise each server must match the address that it is reached at.
func configureTLS(options *redis.UniversalOptions, files *credential.TLS) error {
	if files == nil && options.TLSConfig != nil {
		files = &credential.TLS{}
	}
	config, err := files.Config()
	if err != nil {
		return fmt.Errorf("TLS for Redis: %w", err)
	}
	if config != nil && config.ServerName == "" && len(options.Addrs) == 1 && options.MasterName == "" {
		config.ServerName, _, _ = net.SplitHostPort(options.Addrs[0]) // ParseURL joined them
	}
	options.TLSConfig = config
	return nil
}

// nodeClient talks to one server and follows no redirection.
func nodeClient(options *redis.UniversalOptions, address string) *redis.Client {
	node := options.Simple()
	node.Addr, node.DB = address, 0
	return redis.NewClient(node)
}
