package operator_test

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestAClientCertificateAServerNameAndASentinelPassword(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{
		Topology: redistest.Sentinel, TLS: true, SentinelPassword: "hunter2", Config: []string{"tls-auth-clients yes"},
	})
	named, own := redis.Issue(t, redistest.Naming("cache.internal")), redis.Issue(t, x509.Certificate{})
	redis.Nodes()[0].Present(t, named)
	ns := controlplane.New(t)
	secret := createSecret(t, ns, "redis", map[string]string{
		"url": `"valkeys://` + redis.Sentinel.Addr + `"`, "ca": string(redis.CA),
		"sentinel": "\ufeffhunter2\r\n", "tls.crt": own.Cert, "tls.key": own.Key,
	})
	operator := ns.Operator()
	store := ns.Store("main", "redis: {urlFrom: {name: redis, key: url}, caFrom: {name: redis, key: ca}, sentinelMaster: main}")
	set := func(fields string) { patch(t, ns, store, fmt.Sprintf(`{"spec": {"redis": {%s}}}`, fields)) }

	assert.Contains(t, ns.Await(store, "Stalled", "True", "Misconfigured"), "the Sentinel refused")
	set(`"sentinelPasswordFrom": {"name": "redis", "key": "sentinel"}`)
	awaitMessage(t, ns, store, `names "cache.internal"`)
	set(`"serverName": "localhost"`)
	awaitMessage(t, ns, store, "not localhost")
	redis.Nodes()[0].Present(t, redis.Issue(t, redistest.Naming("localhost")))
	awaitMessage(t, ns, store, "requires a client certificate")
	set(`"certFrom": {"name": "redis", "key": "tls.crt"}, "keyFrom": {"name": "redis", "key": "ca"}`)
	awaitMessage(t, ns, store, "not a PEM pair")
	set(`"keyFrom": {"name": "redis", "key": "tls.key"}`)
	ns.Await(store, "Ready", "True", "Reachable")

	tomorrows := redis.Issue(t, x509.Certificate{NotAfter: time.Now().Add(49 * time.Hour)})
	patch(t, ns, secret, fmt.Sprintf(`{"stringData": {"tls.crt": %q, "tls.key": %q}}`, tomorrows.Cert, tomorrows.Key))
	awaitChecks(operator, "sessionstore")
	ns.Await(store, "Ready", "True", "Reachable")

	assert.NotRegexp(t, "hunter2|BEGIN", ns.Kubectl(t, "get", "sessionstores,events", "-o", "yaml")+operator.Log())
}
