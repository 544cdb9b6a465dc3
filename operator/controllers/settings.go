package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

var errSecret = errors.New("cannot read Secret")

// settings is a store's spec with its Secrets read. Equal settings can share a connection.
type settings struct {
	namespace, url, password, keyPrefix string
	ca, cert, key, serverName           string
	sentinelMaster, sentinelPassword    string
}

func readSettings(ctx context.Context, secrets client.Reader, store *v1alpha1.SessionStore) (settings, error) {
	redis := store.Spec.Redis
	s := settings{
		namespace:      store.Namespace,
		url:            redis.URL,
		serverName:     configfile.Clean(redis.ServerName),
		sentinelMaster: configfile.Clean(redis.SentinelMaster),
		keyPrefix:      store.Spec.KeyPrefix,
	}
	for _, field := range []struct {
		from *v1alpha1.SecretKey
		to   *string
	}{
		{redis.URLFrom, &s.url}, {redis.PasswordFrom, &s.password}, {redis.SentinelPasswordFrom, &s.sentinelPassword},
		{redis.CAFrom, &s.ca}, {redis.CertFrom, &s.cert}, {redis.KeyFrom, &s.key},
	} {
		if field.from == nil {
			continue
		}
		var secret corev1.Secret
		if err := secrets.Get(ctx, client.ObjectKey{Namespace: store.Namespace, Name: field.from.Name}, &secret); err != nil {
			return settings{}, fmt.Errorf("%w %s: %w", errSecret, field.from.Name, err)
		}
		text, err := configfile.Text(secret.Data[field.from.Key])
		if err != nil {
			return settings{}, fmt.Errorf("%w %s: %w", errSecret, field.from.Name, err)
		}
		// A Secret made from a file or with echo ends in a line break.
		*field.to = strings.TrimSpace(string(text))
		if *field.to == "" {
			return settings{}, fmt.Errorf("%w %s: its key %q is missing or empty", errSecret, field.from.Name, field.from.Key)
		}
	}
	return s, nil
}

// keepValidCertificate goes on with the client certificate in use while a renewed one is outside its dates.
func (s settings) keepValidCertificate(inUse settings) settings {
	if s.cert == inUse.cert {
		return s
	}
	old, oldErr := keypair.Parse([]byte(inUse.cert), []byte(inUse.key))
	renewed, err := keypair.Parse([]byte(s.cert), []byte(s.key))
	if oldErr == nil && err == nil && keypair.CheckReplacement(old, renewed) != nil {
		s.cert, s.key = inUse.cert, inUse.key
	}
	return s
}

func (s settings) options() redisconn.Options {
	opts := redisconn.Options{
		URL: s.url, ServerName: s.serverName, MapHost: s.qualify,
		SentinelMaster: s.sentinelMaster, SentinelPassword: s.sentinelPassword,
	}
	if s.password != "" {
		opts.Password = func() (string, error) { return s.password, nil }
	}
	if s.ca != "" {
		opts.CA = []byte(s.ca)
	}
	if s.cert != "" {
		pair, err := keypair.Parse([]byte(s.cert), []byte(s.key))
		opts.Certificate = func() (*tls.Certificate, error) { return pair, err }
	}
	return opts
}

// qualify gives a host name the meaning that it has for a pod in the store's namespace. Left
// alone, "redis" would name a Service beside the operator.
func (s settings) qualify(ctx context.Context, host string) string {
	if host == "localhost" || net.ParseIP(host) != nil {
		return host
	}
	local := host + "." + s.namespace + ".svc"
	switch strings.Count(host, ".") {
	case 0:
		return local
	case 1: // a pod of a StatefulSet (redis-0.redis), or else a Service elsewhere (redis.data)
		if _, err := net.DefaultResolver.LookupHost(ctx, local); err == nil {
			return local
		}
	}
	return host
}
