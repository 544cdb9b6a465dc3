//go:build kube

// Package kube_test upgrades the released charts to the packaged ones on a real cluster, and uses them
// as a platform team would. `make e2e-kube` runs it.
package kube_test

import (
	"bufio"
	"crypto/rand"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

var (
	kubeContext = flag.String("context", "", "the kubeconfig context of a cluster that may be changed")
	version     = flag.String("version", "", "the version of the charts in dist/")
	released    = flag.String("released", "", "the directory with the release's source")
	redisImage  = flag.String("redis-image", "", "an image in place of the chart's Redis")
)

func chart(name string) string { return fmt.Sprintf("../../dist/%s-%s.tgz", name, *version) }

func releasedChart(name string) string { return filepath.Join(*released, "charts", name) }

// claimCluster refuses a cluster that was not named, or on which Sojourn is in use, because the
// test ends by deleting the CRDs and with them every store and policy.
func claimCluster(t *testing.T) kubetool.Cluster {
	t.Helper()
	require.NotEmpty(t, *kubeContext, "name the cluster with -context")
	cluster := kubetool.Cluster{Context: *kubeContext}
	crds := []string{"crd/sessionstores.sojourn.dev", "crd/sessionpolicies.sojourn.dev", "--ignore-not-found"}
	require.Empty(t, cluster.Kubectl(t, append([]string{"get"}, crds...)...), "the cluster already has Sojourn's CRDs: use another")
	t.Cleanup(func() { cluster.Kubectl(t, append([]string{"delete", "--timeout=1m"}, crds...)...) })
	return cluster
}

// newNamespace makes a namespace that admits only restricted pods.
func newNamespace(t *testing.T, cluster kubetool.Cluster, purpose string) kubetool.Cluster {
	t.Helper()
	cluster.Namespace = "e2e-" + purpose + "-" + strings.ToLower(rand.Text()[:6])
	cluster.Kubectl(t, "create", "namespace", cluster.Namespace)
	cluster.Kubectl(t, "label", "namespace", cluster.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	t.Cleanup(func() {
		if t.Failed() {
			for _, command := range []string{"get pods,sojourn,events", "logs --prefix --tail=30 --selector=app.kubernetes.io/name"} {
				output, err := cluster.Try("", "kubectl", strings.Fields(command)...)
				t.Log("\n"+output, err)
			}
		}
		// Helm also removes what a release has outside its namespace.
		for release := range strings.FieldsSeq(cluster.Helm(t, "list", "--short")) {
			_, err := cluster.Try("", "helm", "uninstall", release, "--wait")
			assert.NoError(t, err)
		}
		cluster.Kubectl(t, "delete", "namespace", cluster.Namespace, "--wait=false")
	})
	return cluster
}

// forward returns a loopback address that leads to a port of one pod behind a Service.
func forward(t *testing.T, cluster kubetool.Cluster, service, port string) string {
	t.Helper()
	cmd := cluster.Command("kubectl", "port-forward", "--address=127.0.0.1", "service/"+service, ":"+port)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	process, err := testproc.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}
