package core

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func loopbackCertificate(t *testing.T) redistest.Certificate {
	t.Helper()
	return redistest.SelfSigned(t, redistest.Naming("127.0.0.1"))
}

func httpsURL(api harness.API, listener string) string {
	return strings.Replace(api.URL(listener), "http:", "https:", 1)
}

// trusting returns a client that speaks HTTP/2 and resumes sessions.
func trusting(server redistest.Certificate, own ...tls.Certificate) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: own, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	config.RootCAs.AddCert(server.Pair.Leaf)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}, Timeout: harness.Patience}
}

// statusOf returns 0 if there is no answer.
func statusOf(c *http.Client, url, token string) int {
	r, _ := http.NewRequest(http.MethodGet, url, nil)
	r.Header = http.Header{"Authorization": {"Bearer " + harness.APIKey}, "Session-Token": {token}}
	response, err := c.Do(r)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func TestBothListenersServeTLSAndFollowARenewal(t *testing.T) {
	t.Parallel()
	old, renewed, store := loopbackCertificate(t), loopbackCertificate(t), standalone(t)
	api := store.API("--tls-cert-file", old.CertFile, "--tls-key-file", old.KeyFile, "--forward-auth-listen=127.0.0.1:0")
	sessions, err := client.New(client.Config{URL: httpsURL(api, "api"), APIKey: harness.APIKey, CAFile: old.CertFile})
	require.NoError(t, err)
	grant, err := sessions.Create(t.Context(), client.NewSession{UserID: "alice"})
	require.NoError(t, err)
	validation, before := httpsURL(api, "api")+"/v1/session", trusting(old)
	require.Equal(t, 200, statusOf(before, validation, grant.Token))
	require.Equal(t, 200, statusOf(before, httpsURL(api, "forward-auth"), grant.Token))
	assert.NotEqual(t, 200, statusOf(http.DefaultClient, api.URL("api")+"/v1/session", grant.Token))
	api.AwaitMetric(1, "sojourn_tls_handshake_errors_total", `listener="api"`)

	harness.Rewrite(t, old.CertFile, renewed.Cert)
	awaitGauge(t, api, 1, "sojourn_tls_file_bad", `file="certificate"`)
	assert.Equal(t, 200, statusOf(trusting(old), validation, grant.Token), "half a renewal leaves the old pair")
	harness.Rewrite(t, old.KeyFile, renewed.Key)
	awaitGauge(t, api, 0, "sojourn_tls_file_bad", `file="certificate"`)
	assert.Equal(t, 200, statusOf(trusting(renewed), validation, grant.Token))
	assert.Equal(t, 200, statusOf(before, validation, grant.Token), "an open connection stays")
	assert.EqualValues(t, renewed.Pair.Leaf.NotAfter.Unix(), api.Metrics().Sum("sojourn_tls_certificate_expiry_timestamp_seconds"))
	api.Stop()
}

func TestClientCertificatesAreRequiredAndTheirAuthorityIsReloaded(t *testing.T) {
	t.Parallel()
	server, first, second, store := loopbackCertificate(t), loopbackCertificate(t), loopbackCertificate(t), standalone(t)
	authority := harness.File(t, first.Cert)
	api := store.API("--tls-cert-file", server.CertFile, "--tls-key-file", server.KeyFile, "--tls-client-ca-file", authority)
	policies, resuming := httpsURL(api, "api")+"/v1/policies", trusting(server, first.Pair)
	assert.Equal(t, 200, statusOf(resuming, policies, ""))
	assert.Zero(t, statusOf(trusting(server), policies, ""))
	assert.Zero(t, statusOf(trusting(server, second.Pair), policies, ""))

	harness.Rewrite(t, authority, "not PEM")
	awaitGauge(t, api, 1, "sojourn_tls_file_bad", `file="client_ca"`)
	assert.Equal(t, 200, statusOf(trusting(server, first.Pair), policies, ""))
	harness.Rewrite(t, authority, second.Cert)
	awaitGauge(t, api, 0, "sojourn_tls_file_bad", `file="client_ca"`)
	resuming.CloseIdleConnections()
	assert.Zero(t, statusOf(resuming, policies, ""), "a resumed session is checked against the new authority")

	sessions, err := client.New(client.Config{
		URL: httpsURL(api, "api"), APIKey: harness.APIKey, CAFile: server.CertFile, CertFile: second.CertFile, KeyFile: second.KeyFile,
	})
	require.NoError(t, err)
	_, err = sessions.Create(t.Context(), client.NewSession{UserID: "alice"})
	require.NoError(t, err)

	smoke := []string{"smoke", "--url", httpsURL(api, "api"), "--api-key=", "--api-key-file", harness.File(t, harness.APIKey+"\n"), "--cert-file", second.CertFile, "--key-file", second.KeyFile}
	assert.Contains(t, store.Start(smoke...).Refusal(), "--ca-file")
	assert.Zero(t, store.Start(append(smoke, "--ca-file", server.CertFile)...).Wait())
}

func TestACertificateThatIsNotYetValidWaitsForItsTime(t *testing.T) {
	t.Parallel()
	validIn := func(wait time.Duration) redistest.Certificate {
		template := redistest.Naming("127.0.0.1")
		template.NotAfter = time.Now().Add(25*time.Hour + wait) // it lasts 25 hours
		return redistest.SelfSigned(t, template)
	}
	old, tomorrows := loopbackCertificate(t), validIn(24*time.Hour)
	file, ownFile := harness.File(t, old.Cert+old.Key), harness.File(t, old.Cert+old.Key)
	api := standalone(t).API("--tls-cert-file", file, "--tls-key-file", file, "--tls-client-ca-file", old.CertFile)
	url := httpsURL(api, "api")
	sessions, err := client.New(client.Config{URL: url, APIKey: harness.APIKey, CAFile: old.CertFile, CertFile: ownFile, KeyFile: ownFile})
	require.NoError(t, err)

	harness.Rewrite(t, file, tomorrows.Cert+tomorrows.Key)
	harness.Rewrite(t, ownFile, tomorrows.Cert+tomorrows.Key)
	awaitGauge(t, api, 1, "sojourn_tls_file_bad", `file="certificate"`)
	_, err = sessions.Create(t.Context(), client.NewSession{UserID: "alice"})
	require.NoError(t, err, "the server and the client both show the old certificate")

	soon := validIn(3 * time.Second)
	harness.Rewrite(t, file, soon.Cert+soon.Key)
	awaitGauge(t, api, 0, "sojourn_tls_file_bad", `file="certificate"`)
	assert.Equal(t, 200, statusOf(trusting(soon, old.Pair), url+"/v1/policies", ""))
}

func TestEveryAuthorityInJoinedFilesCounts(t *testing.T) {
	t.Parallel()
	first, server, own := loopbackCertificate(t), loopbackCertificate(t), loopbackCertificate(t)
	joined := func(second string) string { return harness.File(t, "\ufeff"+first.Cert+"\ufeff"+second) }
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{TLS: true}))
	spans := &collector{}
	endpoint := httptest.NewUnstartedServer(spans)
	endpoint.TLS = &tls.Config{Certificates: []tls.Certificate{server.Pair}}
	endpoint.StartTLS()
	t.Cleanup(endpoint.Close)
	store.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_EXPORTER_OTLP_CERTIFICATE=" + joined(server.Cert), "OTEL_BSP_SCHEDULE_DELAY=20"}
	api := store.API("--redis-ca-file", joined(string(store.Redis.CA)),
		"--tls-cert-file", server.CertFile, "--tls-key-file", server.KeyFile, "--tls-client-ca-file", joined(own.Cert))
	ownFile := harness.File(t, "\ufeff"+own.Cert+"\ufeff"+own.Key)

	config := client.Config{URL: httpsURL(api, "api"), APIKey: harness.APIKey, CAFile: joined(server.Cert), CertFile: ownFile, KeyFile: ownFile}
	sessions, err := client.New(config)
	require.NoError(t, err)
	_, err = sessions.Create(t.Context(), client.NewSession{UserID: "alice"})
	require.NoError(t, err)
	harness.Await(t, "a span", func() bool {
		spans.mu.Lock()
		defer spans.mu.Unlock()
		return len(spans.spans) > 0
	})
	smoke := []string{"smoke", "--url", config.URL, "--cert-file", ownFile, "--key-file", ownFile}
	assert.Zero(t, store.Start(append(smoke, "--ca-file", config.CAFile)...).Wait())
	store.Env = []string{"SSL_CERT_FILE=" + config.CAFile} // as issuers and webhooks use it
	assert.Zero(t, store.Start(smoke...).Wait())

	config.CAFile = joined(server.Cert[:200])
	_, err = client.New(config)
	require.ErrorContains(t, err, "damaged")
	assert.Contains(t, store.Start("janitor", "--redis-ca-file", config.CAFile).Refusal(), "damaged")
	store.Env = []string{"SSL_CERT_FILE=" + config.CAFile}
	assert.Contains(t, store.Start("janitor").Refusal(), "SSL_CERT_FILE: a PEM block is damaged")
}

func TestBadTLSFilesStopStartUpWithOneSentence(t *testing.T) {
	t.Parallel()
	good, other := loopbackCertificate(t), loopbackCertificate(t)
	expired := redistest.SelfSigned(t, x509.Certificate{NotAfter: time.Now().Add(-time.Hour)})
	early := redistest.SelfSigned(t, x509.Certificate{NotAfter: time.Now().Add(48 * time.Hour)})
	pair := func(cert, key string) []string { return []string{"--tls-cert-file=" + cert, "--tls-key-file=" + key} }
	for cause, flags := range map[string][]string{
		"--tls-key-file must":  {"--tls-cert-file=" + good.CertFile},
		"--tls-cert-file must": {"--tls-client-ca-file=" + good.CertFile},
		"does not match":       pair(good.CertFile, other.KeyFile),
		"switched":             pair(good.KeyFile, good.CertFile),
		"expired":              pair(expired.CertFile, expired.KeyFile),
		"not valid until":      pair(early.CertFile, early.KeyFile),
		"damaged":              append(pair(good.CertFile, good.KeyFile), "--tls-client-ca-file="+harness.File(t, good.Cert+other.Cert[:200])),
		"no such file":         pair(good.CertFile+"x", good.KeyFile),
		"not its PEM text":     pair(good.CertFile, good.Key),
		"no PEM certificate":   append(pair(good.CertFile, good.KeyFile), "--tls-client-ca-file="+good.KeyFile),
	} {
		assert.Contains(t, standalone(t).Start(append([]string{"api"}, flags...)...).Refusal(), cause)
	}
}
