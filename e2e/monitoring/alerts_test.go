// Package monitoring_test holds the chart's alerts and dashboards to Prometheus's own programs.
package monitoring_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

type rule struct {
	Alert, Expr         string
	For                 string `yaml:",omitempty"`
	Labels, Annotations map[string]string
}

// renderRules returns the alerts of the release "sojourn" in a namespace, and a rules file of them.
func renderRules(t *testing.T, namespace string, flags ...string) (rules []rule, file string) {
	t.Helper()
	manifest := kubetool.Cluster{Namespace: namespace}.Helm(t, append([]string{
		"template", "sojourn", kubetool.Chart("sojourn"), "--show-only", "templates/prometheusrule.yaml",
		"--set", "auth.apiKey=key,redis.url=redis://redis,prometheusRule.enabled=true,sessionStore.enabled=true",
		"--set", "gateway.enabled=true,gateway.issuer=https://id.example.com,gateway.clientID=app,gateway.existingSecret=sign-on",
		"--set", "gateway.redirectURL=https://app.example.com/oauth2/callback,gateway.emailDomains={example.com}",
	}, flags...)...)
	var resource struct{ Spec yaml.Node }
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &resource))
	var spec struct{ Groups []struct{ Rules []rule } }
	require.NoError(t, resource.Spec.Decode(&spec))
	require.Len(t, spec.Groups, 1)
	text, err := yaml.Marshal(&resource.Spec)
	require.NoError(t, err)
	return spec.Groups[0].Rules, harness.File(t, string(text))
}

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	return string(text)
}

type object = map[string]any

func promtoolCase(alert string, input series, firing bool) object {
	var inputs, samples []object
	for name, values := range input {
		inputs = append(inputs, object{"series": name, "values": values})
	}
	if firing {
		samples = []object{{"labels": `{namespace="shop"}`, "value": 1}}
	}
	expr := fmt.Sprintf(`count by (namespace) (ALERTS{alertname=%q, alertstate="firing"})`, alert)
	return object{
		"name": fmt.Sprint(input), "interval": "1m", "input_series": inputs,
		"promql_expr_test": []object{{"expr": expr, "eval_time": "30m", "exp_samples": samples}},
	}
}

func yamlFile(t *testing.T, content object) string {
	t.Helper()
	text, err := yaml.Marshal(content)
	require.NoError(t, err)
	return harness.File(t, string(text))
}

// promtool evaluates every rule that it is given for every case, so each rule gets a file of its own.
func TestEachAlertFiresOnlyBeyondItsThreshold(t *testing.T) {
	t.Parallel()
	rules, _ := renderRules(t, "shop")
	require.Len(t, rules, len(alertCases))
	args := []string{"test", "rules"}
	for _, r := range rules {
		require.Contains(t, alertCases, r.Alert)
		var tests []object
		for _, input := range alertCases[r.Alert].firing {
			tests = append(tests, promtoolCase(r.Alert, input, true))
		}
		for _, input := range alertCases[r.Alert].quiet {
			tests = append(tests, promtoolCase(r.Alert, input, false))
		}
		file := yamlFile(t, object{"groups": []object{{"name": r.Alert, "rules": []rule{r}}}})
		args = append(args, yamlFile(t, object{"rule_files": []string{file}, "tests": tests}))
	}
	output, err := exec.Command("promtool", args...).CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestEachAlertHasASeverityAndARunbookEntry(t *testing.T) {
	t.Parallel()
	rules, _ := renderRules(t, "shop")
	runbook := readDoc(t, "runbook.md")
	for _, rule := range rules {
		assert.Contains(t, []string{"warning", "critical"}, rule.Labels["severity"], rule.Alert)
		assert.Regexp(t, `^https://\S+/runbook.md#`+strings.ToLower(rule.Alert)+`$`, rule.Annotations["runbook_url"])
		assert.Contains(t, runbook, "\n## "+rule.Alert+"\n")
	}
}

func TestAnOptionalPartIsMissedOnlyWhereItIsEnabled(t *testing.T) {
	t.Parallel()
	for values, alert := range map[string]string{
		"sessionStore.enabled=false": "SojournNoOperator", "gateway.enabled=false": "SojournNoGateway", "gateway=null": "SojournNoGateway",
	} {
		rules, _ := renderRules(t, "shop", "--set", values)
		assert.Len(t, rules, len(alertCases)-1)
		for _, rule := range rules {
			assert.NotEqual(t, alert, rule.Alert)
		}
	}
}
