//go:build kube

package kube_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func (in installation) withoutKeys(t *testing.T) {
	bank := newNamespace(t, in.shop, "bank")
	in.installAsAdmin(t, bank)
	assert.Regexp(t, `Phase:\s+Succeeded`, bank.Helm(t, "test", "sojourn"))

	for _, account := range []string{"web", "stranger"} {
		bank.Kubectl(t, "create", "serviceaccount", account)
		bank.Apply(t, fmt.Sprintf(loginPod, account, bank.Namespace))
	}
	assert.Contains(t, outcome(t, bank, "pod/web", "Succeeded"), "201 Created")
	assert.Contains(t, outcome(t, bank, "pod/stranger", "Failed"), "401 Unauthorized")

	// The steps of the docs, with no API pod.
	bank.Kubectl(t, "scale", "deployment/sojourn-api", "--replicas=0")
	bank.Kubectl(t, "wait", "--for=delete", "--timeout=1m", "pods", "--selector=app.kubernetes.io/component=api")
	bank.Kubectl(t, "create", "job", "doctor", "--from=cronjob/sojourn-doctor")
	job := bank.Kubectl(t, "create", "job", "revoke", "--from=cronjob/sojourn-doctor", "--dry-run=client", "-o", "yaml")
	job, err := bank.Try(job, "kubectl", "patch", "--local", "-f", "-", "-o", "yaml", "-p",
		`{"spec": {"template": {"spec": {"containers": [{"name": "sojourn", "args": ["revoke", "--user", "alice"]}]}}}}`)
	require.NoError(t, err)
	bank.Apply(t, job)
	bank.Kubectl(t, "wait", "--for=condition=Complete", "--timeout=2m", "job/doctor", "job/revoke")
	assert.Contains(t, bank.Kubectl(t, "logs", "job/doctor"), "maxmemory-policy is noeviction")
	assert.Contains(t, bank.Kubectl(t, "logs", "job/revoke"), "Revoked 1 session")
}

// installAsAdmin installs with the rights of Kubernetes' role admin, and then with the opt-in role too.
func (in installation) installAsAdmin(t *testing.T, bank kubetool.Cluster) {
	for name, host := range map[string]string{"server": "sojourn." + bank.Namespace + ".svc", "client": "client"} {
		pair := redistest.SelfSigned(t, redistest.Naming(host))
		bank.Kubectl(t, "create", "secret", "generic", name, "--type=kubernetes.io/tls",
			"--from-file=tls.crt="+pair.CertFile, "--from-file=tls.key="+pair.KeyFile, "--from-file=ca.crt="+pair.CertFile)
	}
	var discovery struct{ Issuer string }
	require.NoError(t, json.Unmarshal([]byte(bank.Kubectl(t, "get", "--raw", "/.well-known/openid-configuration")), &discovery))
	install := append(installWith(t, chart("sojourn"), fmt.Sprintf(`
auth:
  issuer: %q
  callers: [{name: web, subject: "system:serviceaccount:%s:web", scopes: [validate, write]}]
tls: {existingSecret: server, clientCASecret: client, test: {clientSecret: client}}
serviceAccount: {create: true}
api: {replicas: 1, shutdownDelaySeconds: 0, accessLog: true}
bundledRedis: {enabled: true}
sessionStore: {enabled: true}
policies: {admin: {idleTimeout: 15m}}
`, discovery.Issuer, bank.Namespace)), "--kube-as-user=ann")

	bank.Kubectl(t, "create", "rolebinding", "ann", "--clusterrole=admin", "--user=ann")
	for request, want := range map[[2]string]string{{"create", "sessionpolicies"}: "yes\n", {"get", "sessionstores"}: "yes\n", {"create", "sessionstores"}: "no\n"} {
		answer, _ := bank.Try("", "kubectl", "auth", "can-i", "--as=ann", request[0], request[1])
		assert.Equal(t, want, answer, request)
	}
	bank.Kubectl(t, "create", "rolebinding", "ann-stores", "--clusterrole="+in.system.Namespace+":sojourn-operator:edit-stores", "--user=ann")
	bank.Helm(t, install...)
	assert.Equal(t, "True True", bank.Kubectl(t, "get", "sojourn", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`),
		"--wait covers the store and the policy")
	assert.Equal(t, "0 0 0", bank.Kubectl(t, "get", "pods", "-o", "jsonpath={..restartCount}"))
}

// outcome waits for a pod to end, requires a phase, and returns the log.
func outcome(t *testing.T, cluster kubetool.Cluster, pod, want string) string {
	t.Helper()
	var phase string
	harness.Await(t, pod+" to end", func() bool {
		phase = cluster.Kubectl(t, "get", pod, "-o", "jsonpath={.status.phase}")
		return phase == "Succeeded" || phase == "Failed"
	})
	log := cluster.Kubectl(t, "logs", pod)
	require.Equal(t, want, phase, log)
	return log
}

// loginPod takes the name of its ServiceAccount, and its namespace.
const loginPod = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  serviceAccountName: %[1]s
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: login
      image: localhost/sojourn-load:e2e
      args: ["-url=https://sojourn.%[2]s.svc:8080", -login=alice, -credentials=/credentials]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: credentials, mountPath: /credentials}]
  volumes:
    - name: credentials
      projected:
        sources:
          - serviceAccountToken: {audience: sojourn, path: token}
          - secret: {name: server, items: [{key: ca.crt, path: ca.crt}]}
          - secret: {name: client, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}`
