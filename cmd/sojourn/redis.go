package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

func redisFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("redis-url", "", "redis:// or rediss:// `URL`, with user, password and database"),
		textFlag("redis-password-file", "", "`FILE` with the password, which overrides the URL's; read for each new connection"),
		textFlag("redis-ca-file", "", "`FILE` with PEM certificates to trust in place of the system's"),
		textFlag("redis-cert-file", "", "`FILE` with a PEM client certificate, read again when it changes"),
		textFlag("redis-key-file", "", "`FILE` with the PEM key of the client certificate"),
		textFlag("redis-server-name", "", "`NAME` that Redis's certificates must carry, in place of the URL's host or the node's address"),
		textFlag("redis-sentinel-master", "", "`NAME` of the master; the URL's address is then a Sentinel"),
		textFlag("redis-sentinel-password-file", "", "`FILE` with the Sentinels' password"),
	}
}

// redis reads redisFlags, and the files that they name.
func (s *settings) redis() redisconn.Options {
	flag := s.cmd.String
	options := redisconn.Options{URL: flag("redis-url"), ServerName: flag("redis-server-name"), SentinelMaster: flag("redis-sentinel-master")}
	if options.URL == "" && s.cmd.Name != "dev" { // dev starts a Redis of its own
		s.err = cmp.Or(s.err, errors.New("say where Redis is, with --redis-url or SOJOURN_REDIS_URL"))
	}
	var err error
	if path := flag("redis-password-file"); path != "" {
		options.Password = func() (string, error) { return configfile.Secret(path) }
		_, err = options.Password()
		s.failOn("--redis-password-file", err)
	}
	if path := flag("redis-ca-file"); path != "" {
		options.CA, err = configfile.ReadBytes(path)
		s.failOn("--redis-ca-file", err)
	}
	if path := flag("redis-sentinel-password-file"); path != "" {
		options.SentinelPassword, err = configfile.Secret(path)
		s.failOn("--redis-sentinel-password-file", err)
	}
	if cert, key := flag("redis-cert-file"), flag("redis-key-file"); cert != "" && key != "" {
		files, err := keypair.Open(cert, key)
		s.failOn("--redis-cert-file and --redis-key-file", err)
		options.Certificate = func() (*tls.Certificate, error) { return files.Current(), nil }
	} else if cert != "" || key != "" {
		s.err = cmp.Or(s.err, errors.New("a client certificate needs both --redis-cert-file and --redis-key-file, which may name the same file"))
	}
	return options
}

// newConn does not connect. It fails if any flag that was read so far is wrong.
func (s *settings) newConn() (*redisconn.Conn, error) {
	options := s.redis()
	if s.err != nil {
		return nil, s.err
	}
	return redisconn.New(options)
}

// connect is for a command that cannot wait for Redis.
func (s *settings) connect(ctx context.Context) (*redisconn.Conn, error) {
	conn, err := s.newConn()
	if err != nil {
		return nil, err
	}
	if err = conn.Connect(ctx); err != nil && !errors.Is(err, redisconn.ErrMisconfigured) && !errors.Is(err, redisconn.ErrNotPrimary) {
		err = fmt.Errorf("cannot reach Redis: %w", err)
	}
	return conn, err
}

// storeFlags name a store, and are those of every command that opens one. The help shows
// defaultPartitions as the default of --partitions.
func storeFlags(defaultPartitions string) []cli.Flag {
	partitions := intFlag("partitions", 256, "`NUMBER` of partitions, up to 16384, fixed by the first service that uses the store")
	partitions.DefaultText = defaultPartitions
	return []cli.Flag{
		keyPrefixFlag(),
		partitions,
		textFlag("linger", "1h", "`DURATION` for which an expired session's final state waits for a janitor"),
	}
}

func keyPrefixFlag() cli.Flag {
	return textFlag("key-prefix", "sojourn", "`TEXT` that begins every key; stores with different prefixes share nothing")
}

func waitReplicasFlag() cli.Flag {
	return textFlag("wait-replicas", "auto", "`NUMBER` of Redis replicas that must hold a revocation, lock or rotation; auto means those that are connected")
}

func (s *settings) waitReplicas() int {
	text := s.cmd.String("wait-replicas")
	if text == "" || strings.EqualFold(text, "auto") {
		return redisconn.ConnectedReplicas
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || count > 100 {
		s.err = cmp.Or(s.err, errors.New("--wait-replicas must be auto, or a whole number between 0 and 100"))
	}
	return count
}

// store reads storeFlags and waitReplicasFlag. It leaves the log untrimmed.
func (s *settings) store() store.Config {
	return store.Config{
		KeyPrefix:    s.cmd.String("key-prefix"),
		Partitions:   s.count("partitions", 1, session.MaxPartitions),
		Linger:       s.duration("linger", time.Second),
		WaitReplicas: s.waitReplicas(),
		Recovers:     true,
	}
}
