package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

type target struct{ Expr, LegendFormat string }

func panelTargets(t *testing.T) (targets []target) {
	t.Helper()
	for _, name := range []string{"service", "housekeeping"} {
		text, err := os.ReadFile(kubetool.Chart("sojourn") + "/dashboards/" + name + ".json")
		require.NoError(t, err)
		var dashboard struct {
			Panels []struct {
				Type, Title string
				Targets     []target
			}
		}
		require.NoError(t, json.Unmarshal(text, &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		for _, panel := range dashboard.Panels {
			require.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
			targets = append(targets, panel.Targets...)
		}
	}
	return targets
}

// startInstallation runs every part of Sojourn, and returns a function that sends some traffic.
func startInstallation(t *testing.T, ns controlplane.Namespace) (scraper prometheus, traffic func()) {
	t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)

	services := harness.NewStore(t, redistest.Start(t, redistest.Options{Config: []string{"maxmemory 100mb"}}))
	forgetful := services.API()
	logOutAfterASnapshot(t, services, forgetful, "carol")
	forgetful.Stop()
	api := services.API("--api-key=", "--api-keys-file", harness.File(t, "- {name: shop, key: "+harness.APIKey+", scopes: [validate, write, events]}"))

	// The series of unnamed losses and of repairs appear with the first of each.
	services.Redis.Nodes()[0].Restart(t)
	api.AwaitWarning("no process remembers")
	api.AwaitReady()
	logOutAfterASnapshot(t, services, api, "dave")
	services.Redis.Nodes()[0].Restart(t)
	api.AwaitWarning("applied again")

	janitor, operator := services.Janitor("--webhooks-file", webhooksFile(t, receiver.URL)), ns.Operator()
	secure, gateway, console := startSecureAPI(t, services), startGateway(t, services), startConsole(t, services)
	ns.Store("sojourn", fmt.Sprintf("{redis: {url: %q}, keyPrefix: %s}", services.URL, services.Prefix))
	ns.Policy("admin", "storeRef: {name: sojourn}")
	api.Subscribe("idle-reader")

	// The series of store errors appears with the first of them.
	setMemoryLimit(t, services, 1)
	api.Create(alice).Want(http.StatusServiceUnavailable)
	setMemoryLimit(t, services, 100<<20)

	return startPrometheus(t, ns.Namespace, nil, operator, api.Process, janitor, secure.Process, gateway.Process, console.Process), func() {
		api.Get("/v1/policies").Want(http.StatusForbidden)
		api.Login(harness.Object{"userId": "alice", "idleTimeoutSeconds": 1})
		token := api.Login(harness.Object{"userId": "bob"}).Token
		api.Validate(token).Want(http.StatusOK)
		api.Logout(token).Want(http.StatusNoContent)
		api.Validate(token).Want(http.StatusNotFound)
	}
}

func TestPanelsAlertsAndDocsMatchWhatPrometheusScrapes(t *testing.T) {
	t.Parallel()
	ns := controlplane.New(t)
	scraper, traffic := startInstallation(t, ns)
	variables := strings.NewReplacer("$namespace", ns.Namespace, "$job", "sojourn", "$__rate_interval", "1m")

	deadline := time.Now().Add(harness.Patience)
	// A series may need traffic to appear, and one scrape that times out hides it until the next.
	awaitSamples := func(expr string) []sample {
		samples := scraper.query(t, expr)
		for ; len(samples) == 0 && time.Now().Before(deadline); samples = scraper.query(t, expr) {
			traffic()
			time.Sleep(200 * time.Millisecond)
		}
		return samples
	}

	for _, target := range panelTargets(t) {
		expr := variables.Replace(target.Expr)
		if samples := awaitSamples(expr); assert.NotEmpty(t, samples, "no data for %s", expr) {
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				assert.Contains(t, samples[0].Metric, label[1], "the legend of %s", expr)
			}
		}
	}

	rules, _ := renderRules(t, ns.Namespace)
	for _, rule := range rules {
		for _, selector := range regexp.MustCompile(`sojourn_\w+{[^}]*}`).FindAllString(rule.Expr, -1) {
			assert.NotEmpty(t, awaitSamples(selector), "%s watches %s", rule.Alert, selector)
		}
	}

	doc := readDoc(t, "metrics.md")
	for _, s := range scraper.query(t, `count by (__name__) ({__name__=~"sojourn_.*"})`) {
		name := regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(s.Metric["__name__"], "")
		listed := regexp.MustCompile("`" + name + "[`{]") // its labels may follow
		assert.True(t, listed.MatchString(doc), "docs/metrics.md lacks %s", name)
	}
}
