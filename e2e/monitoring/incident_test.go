package monitoring_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/issuertest"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

var alice = harness.Object{"userId": "alice"}

// incident is a Prometheus that evaluates the chart's alerts on real processes.
type incident struct {
	t *testing.T
	prometheus
}

// watch starts Prometheus with the chart's rules, and waits until it has scraped each process twice.
// Every `for` is cut to two seconds, and every window to thirty. The thresholds stay.
func watch(t *testing.T, namespace string, operator *harness.Process, services ...*harness.Process) incident {
	t.Helper()
	_, file := renderRules(t, namespace)
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	rules := regexp.MustCompile(`for: \d+m`).ReplaceAllString(string(text), "for: 2s")
	rules = regexp.MustCompile(`\[\d+m\]`).ReplaceAllString(rules, "[30s]")

	i := incident{t, startPrometheus(t, namespace, []string{harness.File(t, rules)}, operator, services...)}
	targets := len(services)
	if operator != nil {
		targets++
	}
	harness.Await(t, "the first scrapes", func() bool { return len(i.query(t, "sum_over_time(up[1m]) >= 2")) == targets })
	return i
}

func (i incident) firing() (names []string) {
	for _, s := range i.query(i.t, `ALERTS{alertstate="firing"}`) {
		names = append(names, s.Metric["alertname"])
	}
	return names
}

// awaitQuiet waits until none of the alerts fires. Those that miss a series may fire before the first scrape.
func (i incident) awaitQuiet(alerts ...string) {
	i.t.Helper()
	harness.Await(i.t, fmt.Sprint("silence of ", alerts), func() bool {
		return !slices.ContainsFunc(i.firing(), func(name string) bool { return slices.Contains(alerts, name) })
	})
}

// cause waits until the alerts are quiet, and then runs fault and keeps sending traffic until all of them fire.
func (i incident) cause(fault, traffic func(), alerts ...string) {
	i.t.Helper()
	i.awaitQuiet(alerts...)
	fault()
	missing := slices.Clone(alerts)
	for deadline := time.Now().Add(harness.Patience); len(missing) > 0; time.Sleep(200 * time.Millisecond) {
		traffic()
		firing := i.firing()
		missing = slices.DeleteFunc(missing, func(name string) bool { return slices.Contains(firing, name) })
		require.True(i.t, time.Now().Before(deadline), "%v did not fire; %v did", missing, firing)
	}
}

func noTraffic() {}

func ownStore(t *testing.T) *harness.Store {
	t.Helper()
	return harness.NewStore(t, redistest.Start(t, redistest.Options{}))
}

// logOutAfterASnapshot saves Redis's data, and then ends a session of a user. A restart of Redis loses that logout.
func logOutAfterASnapshot(t *testing.T, services *harness.Store, api harness.API, user string) {
	t.Helper()
	token := api.Login(harness.Object{"userId": user}).Token
	require.NoError(t, services.Redis.Client.Save(t.Context()).Err())
	api.Logout(token).Want(http.StatusNoContent)
}

func setMemoryLimit(t *testing.T, services *harness.Store, bytes int) {
	t.Helper()
	assert.NoError(t, services.Redis.Client.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(bytes)).Err())
}

func webhooksFile(t *testing.T, url string) string {
	t.Helper()
	secret := harness.File(t, "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0")
	return harness.File(t, fmt.Sprintf("- {name: audit, url: %q, secretFile: %q}", url, secret))
}

// secureAPI serves TLS with a certificate that lasts a month, and accepts an issuer's tokens.
type secureAPI struct {
	harness.API
	certificate redistest.Certificate
}

func startSecureAPI(t *testing.T, services *harness.Store) secureAPI {
	t.Helper()
	certificate, issuer := redistest.SelfSigned(t, redistest.Naming("127.0.0.1")), issuertest.Start()
	longer := certificate.Pair.Leaf
	longer.NotAfter = time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, longer, longer, longer.PublicKey, certificate.Pair.PrivateKey)
	require.NoError(t, err)
	harness.Rewrite(t, certificate.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	t.Cleanup(issuer.Close)
	api := services.API("--tls-cert-file", certificate.CertFile, "--tls-key-file", certificate.KeyFile,
		"--api-key=", "--api-keys-file", harness.File(t, issuer.Entry("shop", "web", "validate")))
	return secureAPI{api, certificate}
}
