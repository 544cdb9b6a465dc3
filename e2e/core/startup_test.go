package core

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestBadSettingsStopStartUpWithOneSentence(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-hunter2-hunter2"
	server := redistest.Start(t, redistest.Options{Password: "right"})
	addr, missing := server.Nodes()[0].Addr, filepath.Join(t.TempDir(), "missing")
	keysFile := func(text string) string { return "--api-keys-file=" + harness.File(t, text) }
	entry := "- {name: shop, key: " + secret + ", scopes: [read]}\n"

	for name, c := range map[string]struct {
		args  []string
		cause string
	}{
		"unknown command":     {[]string{"apo"}, "apo"},
		"unknown flag":        {[]string{"api", "--redis-ulr=redis://:" + secret + "@" + addr}, "redis-ulr"},
		"removed flag":        {[]string{"api", "--takeover=false"}, "--takeover is gone; remove it"},
		"stray argument":      {[]string{"api", "redis://:" + secret + "@" + addr}, "argument"},
		"no URL":              {[]string{"janitor", "--redis-url="}, "redis-url"},
		"wrong scheme":        {[]string{"api", "--redis-url=http://:" + secret + "@" + addr}, "redis://"},
		"unescaped password":  {[]string{"api", "--redis-url=redis://:" + secret + "%zz/#@" + addr}, "URL"},
		"bad database":        {[]string{"janitor", "--redis-url=redis://:" + secret + "@" + addr + "/first"}, "database"},
		"wrong password":      {[]string{"api", "--redis-url=redis://:" + secret + "@" + addr}, "password"},
		"no password file":    {[]string{"api", "--redis-password-file=" + missing}, missing},
		"no CA file":          {[]string{"api", "--redis-ca-file=" + missing}, missing},
		"bad prefix":          {[]string{"api", "--key-prefix={a}"}, "prefix"},
		"no partitions":       {[]string{"api", "--partitions=0"}, "partitions"},
		"too many partitions": {[]string{"janitor", "--partitions=16385"}, "partitions"},
		"bad duration":        {[]string{"api", "--linger=soon"}, "linger"},
		"negative duration":   {[]string{"janitor", "--log-retention=-1h"}, "log-retention"},
		"bad size":            {[]string{"api", "--log-budget=lots"}, "log-budget"},
		"address in use":      {[]string{"api", "--listen=" + addr}, addr},
		"no key":              {[]string{"api", "--api-key="}, "api-key"},
		"no keys file":        {[]string{"api", "--api-key=", "--api-keys-file=" + missing}, missing},
		"empty keys file":     {[]string{"api", "--api-key=", keysFile("")}, "key"},
		"bare key in file":    {[]string{"api", "--api-key=", keysFile(secret)}, "list"},
		"unknown scope":       {[]string{"api", "--api-key=", keysFile(strings.Replace(entry, "read", "reed", 1))}, "scope"},
		"unknown field":       {[]string{"api", "--api-key=", keysFile(strings.Replace(entry, "scopes", "scope", 1))}, "scope"},
		"repeated key":        {[]string{"api", "--api-key=", keysFile(entry + strings.Replace(entry, "shop", "blog", 1))}, "key"},
	} {
		t.Run(name, func(t *testing.T) {
			process := harness.NewStore(t, server).Start(c.args...)
			assert.Contains(t, process.Refusal(), c.cause)
			assert.NotContains(t, process.Log()+process.Output(), "hunter2")
		})
	}
}

func TestHelpShowsNoSecretFromTheEnvironment(t *testing.T) {
	t.Parallel()
	process := harness.Start(t, harness.Binary(t), []string{"SOJOURN_API_KEY=hunter2", "SOJOURN_REDIS_URL=redis://:hunter2@127.0.0.1"}, "api", "--help")

	require.Zero(t, process.Wait())
	assert.Contains(t, process.Output(), "SOJOURN_REDIS_URL")
	assert.NotContains(t, process.Output(), "hunter2")
}

func TestThePartitionCountIsFixedByTheFirstService(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		token := api.Login(alice).Token

		for _, command := range []string{"api", "janitor"} {
			assert.Regexp(t, `16.*32|32.*16`, store.Start(command, "--partitions=32").Refusal())
		}

		api.Restart()
		api.Validate(token).Want(200)
	})
}

func TestTLSAPasswordFileAndADatabaseNumber(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, TLS: true, Password: "p@ss word"})
		address, err := url.Parse(server.URL)
		require.NoError(t, err)
		address.User, address.RawQuery = nil, ""
		if topology != redistest.Cluster {
			address.Path = "/3"
		}
		store := harness.NewStore(t, server)
		store.URL, store.Env = address.String(), []string{"SOJOURN_REDIS_PASSWORD_FILE=" + harness.File(t, "p@ss word\r\n")}
		api, janitor := store.API(), store.Janitor()

		api.Validate(api.Login(alice).Token).Want(200)
		api.Login(object{"userId": "bob", "idleTimeoutSeconds": 1})

		janitor.AwaitMetric(1, "sojourn_sessions_reaped_total")
		assert.Equal(t, topology == redistest.Cluster, len(store.Keys("*")) > 0, "keys in database 0")
	})
}
