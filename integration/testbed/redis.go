package testbed

import (
	"context"
	"errors"
	"slices"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/testcontainers/testcontainers-go"
)

// RedisOptions describes one Redis server. Only the zero value can fall back to miniredis.
type RedisOptions struct {
	// Args holds further arguments of redis-server, such as "--maxmemory", "10mb".
	Args []string
	// TLS adds [Redis.TLSAddr]. It checks a client's certificate only if there is one; to demand one,
	// pass "--tls-auth-clients", "yes".
	TLS bool
	// ACL replaces the default user by [User] with [Password].
	ACL bool
}

// Redis is one server. Restart empties it, or takes it back to the last SAVE if there was one.
type Redis struct {
	server
	// Addr is the plaintext port.
	Addr  string
	Proxy *Proxy
	// TLSAddr and Certificates are set by [RedisOptions.TLS].
	TLSAddr      string
	Certificates Certificates
	// Client is connected to Addr, and logged in.
	Client *redis.Client
}

// StartRedis starts a server, or miniredis if there is no engine.
func StartRedis(ctx context.Context, options RedisOptions) (*Redis, error) {
	r := &Redis{}
	err := CheckDocker()
	switch {
	case err == nil:
		err = r.startContainer(ctx, options)
	case errors.Is(err, ErrNoDocker) && len(options.Args) == 0 && !options.TLS && !options.ACL:
		err = r.startEmbedded()
	}
	if err == nil {
		r.Proxy, err = r.startProxy(r.Addr)
	}
	return started(r, err)
}

// URL returns Addr as a job file names it, with no credentials.
func (r *Redis) URL() string { return "redis://" + r.Addr }

func (r *Redis) startEmbedded() error {
	embedded, err := miniredis.Run()
	if err != nil {
		return err
	}
	r.own(func() error { embedded.Close(); return nil })
	embedded.ClockTTL(true)
	r.Addr = embedded.Addr()
	r.Client = r.connectRedis(&redis.Options{Addr: r.Addr})
	return nil
}

func (r *Redis) startContainer(ctx context.Context, options RedisOptions) (err error) {
	r.Addr = r.publish()
	client := &redis.Options{Addr: r.Addr}
	command := redisCommand(r.Addr)
	var customizers []testcontainers.ContainerCustomizer
	if options.ACL {
		client.Username, client.Password = User, Password
		command = append(command, "--user", "default", "off", "--user", User, "on", ">"+Password, "~*", "&*", "+@all")
	}
	if options.TLS {
		var forServer testcontainers.ContainerCustomizer
		if r.Certificates, forServer, err = r.issueCertificates(); err != nil {
			return err
		}
		customizers = append(customizers, forServer)
		r.TLSAddr = r.publish()
		command = append(command, "--tls-port", portOf(r.TLSAddr), "--tls-auth-clients", "optional",
			"--tls-ca-cert-file", authorityPath, "--tls-cert-file", identityPath, "--tls-key-file", identityPath)
	}
	customizers = append(customizers, testcontainers.WithCmd(slices.Concat(command, options.Args)...))
	if err := r.run(ctx, RedisImage(), customizers...); err != nil {
		return err
	}
	r.Client = r.connectRedis(client)
	r.ready = func(ctx context.Context) error { return r.Client.Ping(ctx).Err() }
	return r.awaitReady(ctx)
}

func redisCommand(addr string) []string {
	return []string{"redis-server", "--port", portOf(addr), "--save", "", "--protected-mode", "no"}
}

func (r *resources) connectRedis(options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	r.own(client.Close)
	return client
}
