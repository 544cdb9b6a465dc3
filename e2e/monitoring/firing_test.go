package monitoring_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/issuertest"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestARedisThatFillsUpRaisesAlertsThoughLoginsAreRare(t *testing.T) {
	t.Parallel()
	services := ownStore(t)
	api := services.API()
	token := api.Login(alice).Token
	api.Peek(token).Want(http.StatusOK) // so that the first scrape has the series of validations
	incident := watch(t, "shop", nil, api.Process)

	incident.cause(func() {
		require.NoError(t, services.Redis.Client.Set(t.Context(), "ballast", strings.Repeat("x", 16<<20), 0).Err())
	}, func() {
		used, err := strconv.Atoi(services.Redis.Nodes()[0].Info(t, "used_memory"))
		require.NoError(t, err)
		setMemoryLimit(t, services, used*100/95)
	}, "SojournRedisNearlyFull")
	api.Login(alice)

	incident.cause(func() { setMemoryLimit(t, services, 100<<10) }, func() {
		for range 200 {
			api.Peek(token).Want(http.StatusOK)
		}
		api.Create(alice).Want(http.StatusServiceUnavailable)
	}, "SojournOperationFailing", "SojournRedisFull")
	assert.NotContains(t, incident.firing(), "SojournUnavailable")
}

func TestASlowRedisAndOneThatRestartsEmptyRaiseAlerts(t *testing.T) {
	t.Parallel()
	services := ownStore(t)
	api, node := services.API(), services.Redis.Nodes()[0]
	token := api.Login(alice).Token
	incident := watch(t, "shop", nil, api.Process)

	incident.cause(noTraffic, func() {
		require.NoError(t, node.Client.ClientPause(t.Context(), 600*time.Millisecond).Err())
		api.Validate(token)
	}, "SojournSlow")
	incident.cause(func() { node.Restart(t) }, noTraffic, "SojournRedisLostData")
	api.Validate(token).Want(http.StatusNotFound)
}

func TestLogoutsThatARestartLosesRaiseAlerts(t *testing.T) {
	t.Parallel()
	services := ownStore(t)
	restart := func() { services.Redis.Nodes()[0].Restart(t) }
	forgetful := services.API()
	logOutAfterASnapshot(t, services, forgetful, "alice")
	forgetful.Stop()
	api := services.API()
	incident := watch(t, "shop", nil, api.Process)

	incident.cause(restart, noTraffic, "SojournEndingsLost")
	logOutAfterASnapshot(t, services, api, "bob")
	incident.cause(restart, noTraffic, "SojournEndingsAppliedAgain")
	incident.cause(func() {
		require.NoError(t, services.Redis.Client.Do(t.Context(), "acl", "setuser", "default", "resetchannels").Err())
	}, noTraffic, "SojournEndingsNotShared")
}

func TestAnAPIThatNeverReachesRedisRaisesAnAlert(t *testing.T) {
	t.Parallel()
	services := ownStore(t)
	old := services.API()
	services.URL = "redis://" + harness.ReserveAddr(t)
	incident := watch(t, "shop", nil, old.Process, services.Start("api"))

	incident.cause(old.Stop, noTraffic, "SojournNoAPI")
	harness.Await(t, "a scrape of the API that is not ready, and of no other", func() bool { return len(incident.query(t, "up == 1")) == 1 })
}

func TestAMistakeInTheKeysFileRaisesAnAlertUntilItIsMended(t *testing.T) {
	t.Parallel()
	const kept, leaked = "- {name: shop, key: the-key-that-is-kept, scopes: [write]}\n", "- {name: shop, key: the-key-that-leaked, scopes: [write]}\n"
	keys := harness.File(t, kept+leaked)
	api := ownStore(t).API("--api-key=", "--api-keys-file", keys)
	incident := watch(t, "shop", nil, api.Process)

	incident.cause(func() { harness.Rewrite(t, keys, strings.Replace(kept, "write", "wirte", 1)) }, noTraffic, "SojournKeysFileBad")
	api.WithKey("the-key-that-leaked").Login(alice)
	harness.Rewrite(t, keys, kept)
	incident.awaitQuiet("SojournKeysFileBad")
	api.WithKey("the-key-that-leaked").Create(alice).Want(http.StatusUnauthorized)
}

func TestTroubleWithACertificateOrAnIssuerRaisesAlerts(t *testing.T) {
	t.Parallel()
	services, issuer := ownStore(t), issuertest.Start()
	t.Cleanup(issuer.Close)
	secure := startSecureAPI(t, services)
	plain := services.API("--api-key=", "--api-keys-file", harness.File(t, issuer.Entry("shop", "web", "write")))
	incident := watch(t, "shop", nil, secure.Process, plain.Process)

	forADay := redistest.SelfSigned(t, redistest.Naming("127.0.0.1"))
	incident.cause(func() { harness.Rewrite(t, secure.certificate.CertFile, forADay.Cert) }, noTraffic, "SojournTLSFileBad")
	incident.cause(func() { harness.Rewrite(t, secure.certificate.KeyFile, forADay.Key) }, noTraffic, "SojournCertificateExpiring")

	// A token under a key that the API has not seen makes it ask the issuer.
	incident.cause(func() { issuer.Down.Store(true); issuer.Rotate() },
		func() { plain.WithKey(issuer.Token("web")).Create(alice) }, "SojournIssuerUnreachable")
}

func TestAFailingReceiverRaisesAlerts(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(http.StatusNoContent)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	t.Cleanup(receiver.Close)
	services := ownStore(t)
	api := services.API()
	incident := watch(t, "shop", nil, services.Janitor("--webhooks-file", webhooksFile(t, receiver.URL)))

	login := func() { api.Login(harness.Object{}) }
	incident.cause(func() { status.Store(http.StatusInternalServerError) }, login, "SojournWebhookFailing", "SojournBacklogAtRisk")
	incident.cause(func() { status.Store(http.StatusGone) }, login, "SojournWebhookDisabled")
}

// Prometheus scrapes no service here, so each alert comes from the operator's series alone.
func TestTheOperatorAndItsAbsenceRaiseAlerts(t *testing.T) {
	t.Parallel()
	ns, services := controlplane.New(t), ownStore(t)
	api, operator := services.API(), ns.Operator()
	api.Login(alice)
	spec := func(prefix string) string {
		return fmt.Sprintf("{redis: {url: %q}, keyPrefix: %s}", services.URL, prefix)
	}
	ns.Await(ns.Store("sojourn", spec(services.Prefix)), "DataIntact", "True", "NoWipe")
	incident := watch(t, ns.Namespace, operator)

	incident.cause(func() { setMemoryLimit(t, services, 100<<10) }, noTraffic, "SojournRedisNearlyFull", "SojournRedisFull")
	incident.cause(func() { services.Redis.Nodes()[0].Restart(t) }, noTraffic, "SojournRedisLostData")
	incident.cause(func() {
		ns.Kubectl(t, "patch", "sessionstore", "sojourn", "--type=merge", "--patch", `{"spec": {"keyPrefix": "sojurn"}}`)
	}, noTraffic, "SojournStoreMismatched")
	incident.cause(operator.Stop, noTraffic, "SojournNoOperator")
}
