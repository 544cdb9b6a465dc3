package charts_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// podOf returns the pod of the one resource whose kind and name begin with prefix.
func podOf(t *testing.T, resources map[string]string, prefix string) (pod corev1.PodTemplateSpec) {
	t.Helper()
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(resources)), func(id string) bool { return !strings.HasPrefix(id, prefix) })
	require.Len(t, ids, 1)
	kind, _, _ := strings.Cut(prefix, "/")
	path := map[string][]string{"Deployment": {"spec", "template"}, "CronJob": {"spec", "jobTemplate", "spec", "template"}}[kind]
	text, err := yaml.Marshal(field[map[string]any](t, resources[ids[0]], path...))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &pod))
	return pod
}

func envOf(pod corev1.PodTemplateSpec) map[string]string {
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		if env[variable.Name] = variable.Value; variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			env[variable.Name] = variable.ValueFrom.SecretKeyRef.Name + "/" + variable.ValueFrom.SecretKeyRef.Key
		}
	}
	return env
}

// filesOf maps each file in /etc/sojourn to its Secret and key, or to the audience of its token.
func filesOf(pod corev1.PodTemplateSpec) map[string]string {
	files := map[string]string{}
	for _, source := range pod.Spec.Volumes[0].Projected.Sources {
		if token := source.ServiceAccountToken; token != nil {
			files[token.Path] = token.Audience
		} else {
			files[source.Secret.Items[0].Path] = source.Secret.Name + "/" + source.Secret.Items[0].Key
		}
	}
	return files
}

func TestCommonLabelsAreEverywhereButInSelectors(t *testing.T) {
	t.Parallel()
	const clashing = `--set=commonLabels.owner=common,commonLabels.app\.kubernetes\.io/name=other,commonLabels.app\.kubernetes\.io/component=other,` +
		"commonLabels.tier=common,serviceMonitor.enabled=true,serviceMonitor.labels.tier=own"
	for chart, values := range map[string]string{"sojourn": everything, "sojourn-operator": "--set=crds.install=false"} {
		resources := render(t, chart, chart, values, clashing)
		for id, text := range resources {
			if !strings.HasPrefix(id, "Role") { // render joins the documents of one kind and name
				assert.Subset(t, field[map[string]string](t, text, "metadata", "labels"), map[string]string{"owner": "common", "app.kubernetes.io/name": chart}, id)
			}
			if strings.HasPrefix(id, "Deployment/") {
				selector, labels := field[map[string]string](t, text, "spec", "selector", "matchLabels"), podOf(t, resources, id).Labels
				assert.NotContains(t, selector, "owner", id)
				assert.Subset(t, labels, selector, id)
				assert.Equal(t, "common", labels["owner"], id)
			}
		}
		assert.Equal(t, "own", field[string](t, resources["ServiceMonitor/"+chart], "metadata", "labels", "tier"))
	}
}

func TestEachComponentGetsItsOwnExtensions(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything)
	api, janitor, job := podOf(t, resources, "Deployment/sojourn-api"), podOf(t, resources, "Deployment/sojourn-janitor"), podOf(t, resources, "CronJob/")
	assert.Equal(t, "sessions", field[string](t, resources["ServiceAccount/sojourn"], "metadata", "annotations", "example.com/role"))
	for _, pod := range []corev1.PodTemplateSpec{api, janitor, job} {
		assert.Equal(t, "sojourn", pod.Spec.ServiceAccountName)
		assert.Equal(t, "identity", pod.Labels["team"], "podLabels win over commonLabels")
	}
	for _, pod := range []corev1.PodTemplateSpec{api, job} {
		assert.Equal(t, map[string]string{"pool": "front"}, pod.Spec.NodeSelector)
		assert.Equal(t, "dedicated", pod.Spec.Tolerations[0].Key)
		assert.Nil(t, pod.Spec.Affinity)
		assert.Equal(t, "sockets", pod.Spec.Volumes[1].Name)
		assert.Equal(t, "/sockets", pod.Spec.Containers[0].VolumeMounts[1].MountPath)
	}
	assert.Equal(t, "proxy", api.Spec.Containers[1].Name)
	assert.Len(t, job.Spec.Containers, 1, "a plain sidecar would keep the Job from ending")
	assert.Equal(t, new(corev1.ContainerRestartPolicyAlways), job.Spec.InitContainers[0].RestartPolicy)
	assert.Equal(t, map[string]string{"redis-password": "sojourn/redis-password"}, filesOf(job))

	assert.Equal(t, map[string]string{"kubernetes.io/os": "linux"}, janitor.Spec.NodeSelector)
	assert.Equal(t, []corev1.Toleration{{Key: "spot", Operator: "Exists"}}, janitor.Spec.Tolerations)
	assert.NotNil(t, janitor.Spec.Affinity.PodAntiAffinity)
	assert.Equal(t, "roots", janitor.Spec.Volumes[1].Name)
	assert.Equal(t, "/roots", janitor.Spec.Containers[0].VolumeMounts[1].MountPath)
	assert.Equal(t, "shipper", janitor.Spec.Containers[1].Name)

	traces := map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector:4318", "OTEL_TRACES_SAMPLER": "always_on"}
	assert.Subset(t, envOf(api), traces)
	assert.Subset(t, envOf(janitor), traces)
	assert.Subset(t, envOf(api), map[string]string{"SOJOURN_ACCESS_LOG": "true"})
}

func TestAnExistingServiceAccountIsUsedAndNotCreated(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", least+",serviceAccount.name=theirs")
	assert.NotContains(t, resources, "ServiceAccount/theirs")
	api := podOf(t, resources, "Deployment/sojourn-api")
	assert.Equal(t, "theirs", api.Spec.ServiceAccountName)
	assert.False(t, *api.Spec.AutomountServiceAccountToken)
}

// `helm upgrade --reuse-values` renders with the values of the earlier chart alone.
func TestValuesThatTheFirstReleaseLackedMayBeAbsent(t *testing.T) {
	t.Parallel()
	absent := strings.Join(strings.Fields(`commonLabels tls serviceAccount tracing job confirmNewStore auth.callers auth.issuer auth.audience
		allowEviction api.maxConnections api.accessLog api.extraVolumes api.nodeSelector janitor.extraContainers gateway networkPolicy.gatewayFrom
		console networkPolicy.consoleFrom`), "=null,") + "=null"
	assert.Equal(t, render(t, "sojourn", "sojourn", "--set", least), render(t, "sojourn", "sojourn", "--set", least+","+absent))
	assert.Equal(t, render(t, "x", "sojourn-operator"), render(t, "x", "sojourn-operator", "--set", "commonLabels=null,aggregatedRoles=null"))
}

func TestWritingASessionStoreIsOptIn(t *testing.T) {
	t.Parallel()
	const role = "ClusterRole/default:sojourn-operator:edit-stores"
	assert.NotContains(t, render(t, "sojourn-operator", "sojourn-operator")[role], "aggregate-to")
	assert.Contains(t, render(t, "sojourn-operator", "sojourn-operator", "--set", "aggregatedRoles.writeSessionStores=true")[role], "aggregate-to-admin")
}
