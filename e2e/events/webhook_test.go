package events

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

var webhookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("the secret of the test receivers"))

// receiver is a webhook endpoint, written as an application would write it.
type receiver struct {
	journal
	url       string
	attempts  atomic.Int64
	sizeLimit atomic.Int64                     // a larger body gets a 413, unless this is zero
	broken    atomic.Pointer[http.HandlerFunc] // answers instead, while it is set

	poisonStatus atomic.Int64 // answers a body with poisonWord, unless it is zero
	late         journal      // the events that were marked as late
}

const poisonWord = "indigestible"

func newReceiver(t *testing.T, broken http.HandlerFunc) *receiver {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	require.NoError(t, err)
	r := &receiver{}
	if broken != nil {
		r.broken.Store(&broken)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the janitor was killed
		}
		r.attempts.Add(1)
		assert.NoError(t, verifier.Verify(body, request.Header))
		if broken := r.broken.Load(); broken != nil {
			(*broken)(w, request)
			return
		}
		if limit := r.sizeLimit.Load(); limit > 0 && int64(len(body)) > limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		if status := r.poisonStatus.Load(); status > 0 && bytes.Contains(body, []byte(poisonWord)) {
			w.WriteHeader(int(status))
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		cloudEvent, err := cehttp.NewEventFromHTTPRequest(request)
		if assert.NoError(t, err) && assert.NoError(t, cloudEvent.Validate()) {
			assert.Equal(t, cloudEvent.ID(), request.Header.Get("Webhook-Id"))
			event := harness.Event{
				SpecVersion: cloudEvent.SpecVersion(), ID: cloudEvent.ID(), Source: cloudEvent.Source(),
				Type: cloudEvent.Type(), Subject: cloudEvent.Subject(), Time: cloudEvent.Time(),
			}
			assert.NoError(t, cloudEvent.DataAs(&event.Data))
			if request.Header.Get("Sojourn-Late") == "true" {
				r.late.add(event)
			}
			r.add(event)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/hook?key=hunter2"
	return r
}

func (r *receiver) await(t *testing.T, count int) []harness.Event {
	t.Helper()
	harness.Await(t, strconv.Itoa(count)+" deliveries", func() bool { return len(r.distinct()) >= count })
	return r.distinct()
}

func webhook(t *testing.T, name, url string, types ...string) string {
	t.Helper()
	return fmt.Sprintf("- {name: %s, url: %q, secretFile: %q, types: [%s]}\n", name, url, harness.File(t, webhookSecret+"\n"), strings.Join(types, ","))
}

// startWebhooks starts a janitor, and waits until its webhooks can miss nothing.
func startWebhooks(t *testing.T, store *harness.Store, api harness.API, webhooks ...string) *harness.Process {
	t.Helper()
	janitor := store.Janitor("--webhooks-file", harness.File(t, strings.Join(webhooks, "")))
	harness.Await(t, "the webhooks' subscriptions", func() bool {
		return bytes.Count(api.Get("/v1/subscriptions").Body, []byte(`"webhook:`)) == len(webhooks)
	})
	return janitor
}

func TestWebhooksAreSignedCloudEvents(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		all, ends := newReceiver(t, nil), newReceiver(t, nil)
		api.Login(bob) // before the webhooks exist
		webhooks := []string{webhook(t, "all", all.url), webhook(t, "ends", ends.url, "session.revoked", "session.expired")}
		janitors := []*harness.Process{startWebhooks(t, store, api, webhooks...), startWebhooks(t, store, api, webhooks...)}

		token := api.Login(`{"userId": "alice", "attributes": {"big": 9007199254740993, "html": "<é>"}}`).Token
		api.Refresh(token).Want(200)
		api.Patch(token, object{"html": nil}).Want(200)
		api.Rotate(token, 30).Want(200)
		api.Put("/v1/users/alice/lock", object{"durationSeconds": 600}).Want(200)
		api.Delete("/v1/users/alice/lock").Want(204)
		api.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})

		all.await(t, 9)
		history := api.History("alice")
		assert.Equal(t, history, all.distinct())
		assert.Equal(t, slices.DeleteFunc(history, func(e harness.Event) bool { return !e.Ends() }), ends.await(t, 2))
		harness.Await(t, "the deliveries to be counted", func() bool {
			const name, ok = "sojourn_webhook_deliveries_total", `result="ok"`
			return janitors[0].Metrics().Sum(name, ok)+janitors[1].Metrics().Sum(name, ok) == 11
		})
	})
}

func TestDeadEndpointsDelayNothingElseAndCatchUp(t *testing.T) {
	t.Parallel()
	healthy, elsewhere := newReceiver(t, nil), newReceiver(t, nil)
	dead := map[string]*receiver{
		"failing": newReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }),
		"hanging": newReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
		"moved": newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.url, http.StatusTemporaryRedirect)
		}),
	}
	webhooks := []string{webhook(t, "healthy", healthy.url), webhook(t, "closed", "http://"+harness.ReserveAddr(t)+"/?key=hunter2")}
	for name, r := range dead {
		webhooks = append(webhooks, webhook(t, name, r.url))
	}
	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhooks...)
	began := time.Now()

	for i := range 20 {
		api.Login(object{"userId": user(i), "idleTimeoutSeconds": 1})
	}

	store.RequireClean()
	want := healthy.await(t, 40)
	for _, name := range []string{"closed", "failing", "moved", "hanging"} {
		janitor.AwaitMetric(1, "sojourn_webhook_deliveries_total", `webhook="`+name+`"`, `result="error"`)
		janitor.AwaitMetric(40, "sojourn_subscription_backlog_events", `subscription="webhook:`+name+`"`)
	}
	assert.Less(t, float64(dead["failing"].attempts.Load()), 8+time.Since(began).Seconds(), "it backs off")
	assert.Zero(t, elsewhere.attempts.Load(), "a redirect was followed")
	assert.NotContains(t, janitor.Log(), "hunter2", "a URL may hold a secret")

	for _, r := range dead {
		r.broken.Store(nil)
	}
	for name, r := range dead {
		got := r.await(t, 40)
		assert.ElementsMatch(t, want, got, name)
		_, err := harness.Replay(got)
		assert.NoError(t, err, name)
	}
}

func TestAWebhookSurvivesAJanitorKilledInMidDelivery(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhook(t, "stock", r.url))
	want := logins(api, 5, alice)
	harness.Await(t, "a delivery to begin", func() bool { return r.attempts.Load() > 0 })

	janitor.Kill()
	r.broken.Store(nil)
	want = append(want, logins(api, 5, alice)...)
	janitor.Restart()

	assert.Equal(t, want, subjects(r.await(t, 10)))
}

func TestAWebhookCountsWhatItLost(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, nil)
	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhook(t, "stock", r.url))
	janitor.Stop()
	logins(api, 7, alice)
	survivor := ageOut(t, store)

	janitor.Restart()

	assert.Equal(t, []string{survivor}, subjects(r.await(t, 1)))
	janitor.AwaitMetric(7, "sojourn_webhook_lost_events_total", `webhook="stock"`)
	assert.InDelta(t, 7, janitor.Metrics().Sum("sojourn_webhook_lost_events_total"), 0)
}
