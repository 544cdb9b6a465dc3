//go:build adapters

package adapters

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	// The first three keys are one application's.
	firstKey  = "the-first-key-of-the-application-under-test"
	secondKey = "the-second-key-of-the-application-under-test"
	thirdKey  = "the-third-key-of-the-application-under-test"
	// neighbourKey is another application's, in the same realm.
	neighbourKey  = "the-key-of-another-application-in-the-realm"
	otherRealmKey = "the-key-of-an-application-in-another-realm"

	sessionCookie  = "session"
	rememberCookie = "remember"
	// policyIdleSeconds is below Spring's and Django's default lifetimes, so those must be cut.
	policyIdleSeconds = 1200
	policyMaxSessions = 3
)

func sharingKey(framework string) string { return "the-key-of-the-sharing-application-in-" + framework }

// startSojourn starts an API with a stored default policy.
func startSojourn(t *testing.T, flags ...string) harness.API {
	t.Helper()
	api := startSojournWithoutPolicy(t, flags...)
	api.Put("/v1/policies/default", harness.Object{
		"idleTimeoutSeconds": policyIdleSeconds, "maxSessionsPerUser": policyMaxSessions, "onLimit": "reject",
	}).Want(200)
	return api
}

// startSojournWithoutPolicy starts an API with the built-in default policy. Its keys for applications lack the admin scope.
func startSojournWithoutPolicy(t *testing.T, flags ...string) harness.API {
	t.Helper()
	entry := func(name, realm, key string) string {
		return fmt.Sprintf("- {name: %s, realm: %s, key: %s, scopes: [validate, read, write, revoke, import]}\n", name, realm, key)
	}
	keys := entry("shop", "default", firstKey) + entry("shop", "default", secondKey) + entry("shop", "default", thirdKey) +
		entry("neighbour", "default", neighbourKey) + entry("stranger", "elsewhere", otherRealmKey)
	for _, framework := range frameworks {
		keys += entry(framework, "default", sharingKey(framework))
	}
	return harness.NewStore(t, redistest.Shared(t, redistest.Standalone)).API(append(flags, "--api-keys-file="+harness.File(t, keys))...)
}

func startSojournWithForwardAuth(t *testing.T) harness.API {
	t.Helper()
	return startSojourn(t, "--forward-auth-listen="+harness.ReserveAddr(t), "--cookie-name="+sessionCookie)
}

// runningApp is an instance of one framework's application. It reaches Sojourn over TLS, through the application's proxy.
type runningApp struct {
	framework string
	namespace string
	url       string
	keyFile   string
	process   *harness.Process
	api       harness.API
	proxy     *faultProxy
	holds     *holdServer
}

func startApplication(t *testing.T, framework string, api harness.API, key string, env ...string) *runningApp {
	t.Helper()
	app := runningApp{framework: framework, namespace: framework, api: api, proxy: startFaultProxy(t, api.Base), holds: startHoldServer(t)}
	return app.startInstance(t, key, env...)
}

// startSharingApplication starts an application with shared login, and with a namespace other than the default.
func startSharingApplication(t *testing.T, framework string, api harness.API) *runningApp {
	t.Helper()
	app := startApplication(t, framework, api, sharingKey(framework), "SHARED_LOGIN=1", "NAMESPACE=sharing-"+framework)
	if framework != "go" { // the Go middleware has no namespaces
		app.namespace = "sharing-" + framework
	}
	return app
}

// startInstance starts one more instance, with a key of its own.
func (a *runningApp) startInstance(t *testing.T, key string, env ...string) *runningApp {
	t.Helper()
	app := *a
	app.keyFile = harness.File(t, key+"\n")
	app.url, app.process = app.launch(t, append(env, "SOJOURN_URL="+app.proxy.url)...)
	t.Cleanup(func() {
		for _, secret := range []string{harness.TokenPattern.FindString(app.log()), key, thirdKey} {
			assert.False(t, secret != "" && strings.Contains(app.log(), secret), "%s logged the secret %s", app.framework, secret)
		}
		if output := app.process.Output(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", app.framework, output[max(0, len(output)-4000):])
		}
	})
	return &app
}

// launch starts a process of the application with every setting but Sojourn's URL.
func (a *runningApp) launch(t *testing.T, env ...string) (url string, process *harness.Process) {
	t.Helper()
	addr := harness.ReserveAddr(t)
	_, port, _ := strings.Cut(addr, ":")
	script, err := filepath.Abs(filepath.Join("apps", a.framework, "run"))
	require.NoError(t, err)
	return "http://" + addr, harness.Start(t, script, append(env,
		"PORT="+port, "COOKIE_NAME="+sessionCookie, "HOLD_URL="+a.holds.url, "SOJOURN_TIMEOUT_SECONDS=5",
		"SOJOURN_CA_FILE="+a.proxy.caFile, "SOJOURN_API_KEY_FILE="+a.keyFile,
	))
}

// awaitReady waits for a call to Sojourn too, since a cold JVM may spend its timeout on the first handshake.
func (a *runningApp) awaitReady(t *testing.T) {
	t.Helper()
	cookie := map[string]string{"Cookie": sessionCookie + "=" + a.api.Login(harness.Object{}).Token}
	for _, request := range []harness.Request{{Path: "/plain"}, {Path: "/me", Header: cookie}} {
		awaitStart(t, a.framework+" to serve "+request.Path, func() bool {
			require.False(t, a.process.Ended(), "%s ended; has `make app-%[1]s` built it?", a.framework)
			answer, err := harness.NewClient(t, a.url, "").Try(t.Context(), request)
			return err == nil && answer.Status == http.StatusOK
		})
	}
}

// awaitStart is harness.Await with more patience: on a busy machine a JVM can take over a minute to start.
func awaitStart(t *testing.T, what string, done func() bool) {
	t.Helper()
	const patience = 4 * harness.Patience
	for deadline := time.Now().Add(patience); !done(); time.Sleep(200 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited %s for %s", patience, what)
	}
}

func (a *runningApp) log() string { return a.process.Output() + a.process.Log() }
