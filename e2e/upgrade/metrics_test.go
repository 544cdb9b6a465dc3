//go:build upgrade

package upgrade_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

var (
	metricRow = regexp.MustCompile("(?m)^\\| (`sojourn_[^|]*)\\| (\\w+) \\|([^|]*)\\|")
	quoted    = regexp.MustCompile("`(\\w+)`")
)

// releasedMetrics lists each metric in the release's manual with its type, and with each of its labels.
func releasedMetrics(t *testing.T) (names []string) {
	t.Helper()
	for _, row := range metricRow.FindAllStringSubmatch(string(manual.Read(t, released(t, "docs/metrics.md"))), -1) {
		for _, metric := range quoted.FindAllStringSubmatch(row[1], -1) {
			names = append(names, metric[1]+" "+row[2])
			labels := row[3]
			if strings.HasPrefix(metric[1], "sojourn_operator_") {
				labels += "`store_namespace`, `store`" // the manual names these above the table
			}
			for _, label := range quoted.FindAllStringSubmatch(labels, -1) {
				names = append(names, metric[1]+"{"+label[1]+"}")
			}
		}
	}
	return names
}

// servedMetrics lists the same for pages of /metrics.
func servedMetrics(t require.TestingT, pages ...string) (names []string) {
	for _, page := range pages {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(page))
		require.NoError(t, err)
		for name, family := range families {
			names = append(names, name+" "+strings.ToLower(family.GetType().String()))
			for _, label := range family.GetMetric()[0].GetLabel() {
				names = append(names, name+"{"+label.GetName()+"}")
			}
		}
	}
	return names
}

// A metric with labels may be served only once it has a value, so every part gets something to do.
func TestEveryReleasedMetricIsServed(t *testing.T) {
	t.Parallel()
	// It is the webhook's receiver, the issuer and the trace collector, and is down.
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(receiver.Close)
	secret := harness.File(t, webhookSecret)
	webhooks := harness.File(t, fmt.Sprintf("- {name: audit, url: %q, secretFile: %q}", receiver.URL, secret))
	store, ns := harness.NewStore(t, redistest.Start(t, redistest.Options{})), controlplane.New(t)
	store.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.URL}
	api := store.API()
	pair := redistest.SelfSigned(t, redistest.Naming("localhost"))
	secure := store.API("--tls-cert-file", pair.CertFile, "--tls-key-file", pair.KeyFile,
		"--api-keys-file", harness.File(t, fmt.Sprintf("- {name: ci, issuer: %q, audience: sojourn, subject: ci, scopes: [read]}", receiver.URL)))
	processes := []*harness.Process{api.Process, secure.Process, store.Janitor("--webhooks-file", webhooks), ns.Operator()}
	ns.Store("sojourn", fmt.Sprintf("{redis: {url: %q}, keyPrefix: %s}", store.URL, store.Prefix))
	ns.Policy("admin", "storeRef: {name: sojourn}")
	api.Subscribe("reader")
	api.Login(harness.Object{"userId": "alice", "idleTimeoutSeconds": 1})
	require.NoError(t, store.Redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	api.Create(harness.Object{}).Want(http.StatusServiceUnavailable)
	require.NoError(t, store.Redis.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())

	want := releasedMetrics(t)
	removed := []string{"sojourn_redis_info_allowed gauge", "sojourn_redis_info_allowed{node}"} // with its upgrade step in CHANGELOG.md
	harness.Eventually(t, func(c *assert.CollectT) {
		var pages []string
		for _, process := range processes {
			pages = append(pages, string(process.Ops().Get("/metrics").Body))
		}
		assert.Equal(c, removed, gone(want, servedMetrics(c, pages...)))
	})
}

func TestARemovedMetricOrLabelIsNoticed(t *testing.T) {
	t.Parallel()
	missing := gone(releasedMetrics(t), servedMetrics(t, "# TYPE sojourn_scripts_total counter\nsojourn_scripts_total{script=\"create\"} 1\n"))
	assert.Subset(t, missing, []string{"sojourn_scripts_total{result}", "sojourn_log_events gauge", "sojourn_operator_store_ready{store}"})
	assert.NotContains(t, missing, "sojourn_scripts_total counter")
	assert.NotContains(t, missing, "sojourn_scripts_total{script}")
}
