//go:build kube

package kube_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kube/stubprovider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// One upgrade adds both the gateway and the console, so that their pods start side by side.
func (in installation) signIn(t *testing.T) {
	const group = `sales, "east" $$ *`
	identity := newNamespace(t, in.shop, "identity")
	host := "provider." + identity.Namespace + ".svc"
	issuer, pair := "https://"+host+":8443", redistest.SelfSigned(t, redistest.Naming(host))
	identity.Kubectl(t, "create", "secret", "tls", "provider", "--cert="+pair.CertFile, "--key="+pair.KeyFile)
	identity.Apply(t, fmt.Sprintf(providerPod, issuer))
	identity.Kubectl(t, "expose", "pod", "provider", "--port=8443")
	in.shop.Kubectl(t, "create", "secret", "generic", "sign-on", "--from-file=ca.crt="+pair.CertFile,
		"--from-literal=client-secret="+stubprovider.ClientSecret, "--from-literal=cookie-secret=the-cookie-secret-of-the-cluster-test")
	identity.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=1m", "pod/provider")

	notes := in.shop.Helm(t, "upgrade", "sojourn", chart("sojourn"), "--wait", "--reuse-values", "--values", harness.File(t, fmt.Sprintf(`
gateway:
  enabled: true
  issuer: %[1]q
  clientID: %[2]q
  redirectURL: https://app.example.com/oauth2/callback
  existingSecret: sign-on
  caSecret: sign-on
  allowedGroups: [%[3]q]
  policy: Remember_Me
console:
  enabled: true
  issuer: %[1]q
  clientID: %[2]q
  redirectURL: https://console.example.com/oauth2/callback
  existingSecret: sign-on
  caSecret: sign-on
  actGroups: [%[3]q]
  shutdownDelaySeconds: 0`, issuer, stubprovider.ClientID, group)))
	assert.Contains(t, notes, "http://sojourn-gateway."+in.shop.Namespace+".svc:4180")
	in.shop.Kubectl(t, "wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "pdb/sojourn-gateway")
	scraped := in.shop.Kubectl(t, "get", "endpointslices", "--selector=kubernetes.io/service-name=sojourn-metrics", "-o", "jsonpath={..targetRef.name}")
	assert.Contains(t, scraped, "sojourn-gateway-", "Prometheus finds the pods")
	assert.Contains(t, scraped, "sojourn-console-")

	browser := stubprovider.NewBrowser(t, "http://"+forward(t, in.shop, "sojourn-gateway", "4180"))
	browser.Get("/oauth2/auth").Want(http.StatusUnauthorized)
	browser.SignIn(group).Want(http.StatusFound)
	assert.Equal(t, "Remember_Me", browser.Get("/oauth2/auth").Want(http.StatusAccepted).Header.Get("X-Session-Policy"))

	staff := stubprovider.NewBrowser(t, "http://"+forward(t, in.shop, "sojourn-console", "4190"))
	assert.NotEqual(t, http.StatusOK, staff.Get("/realms/default/policies").Status)
	staff.SignIn(group).Want(http.StatusFound)
	assert.Contains(t, string(staff.Get("/realms/default/policies").Want(http.StatusOK).Body), "Remember_Me")

	in.shop.Kubectl(t, "exec", "deploy/sojourn-api", "--", "sojourn", "revoke", "--user", "alice")
	browser.Get("/oauth2/auth").Want(http.StatusUnauthorized)
	in.shop.Kubectl(t, "delete", "secret", "sign-on")
}

// providerPod takes the issuer's URL.
const providerPod = `
apiVersion: v1
kind: Pod
metadata: {name: provider, labels: {app: provider}}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: credentials, secret: {secretName: provider}}]
  containers:
    - name: provider
      image: localhost/sojourn-load:e2e
      args: ["-provider=%s", -credentials=/credentials]
      readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
      volumeMounts: [{name: credentials, mountPath: /credentials}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`
