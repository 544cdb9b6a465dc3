package events

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const (
	setAsideTotal = "sojourn_webhook_set_aside_total"
	setAsideNow   = "sojourn_webhook_set_aside_events"
	lostTotal     = "sojourn_webhook_lost_events_total"
)

var poison = object{"userId": "alice", "attributes": object{"note": poisonWord}}

func awaitSetAside(t *testing.T, janitor *harness.Process, count float64) {
	t.Helper()
	harness.Await(t, fmt.Sprint(count, " events to be set aside"), func() bool { return janitor.Metrics().Sum(setAsideNow) == count })
}

func TestAnEventThatIsAlwaysRefusedIsSetAsideAndComesLater(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnprocessableEntity, http.StatusInternalServerError} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, nil)
			r.poisonStatus.Store(int64(status))
			store := onCluster(t)
			api := store.API()
			janitor := startWebhooks(t, store, api, webhook(t, "stock", r.url))

			// While it is the only event, nothing shows that the receiver works.
			refused := logins(api, 1, poison)
			harness.Await(t, "four tries", func() bool { return r.attempts.Load() >= 4 })
			require.Zero(t, janitor.Metrics().Sum(setAsideTotal))

			later := logins(api, 3, alice)
			r.await(t, 3)
			awaitSetAside(t, janitor, 1)
			assert.Equal(t, later, subjects(r.all()))
			assert.InDelta(t, 1, janitor.Metrics().Sum(setAsideTotal), 0)
			assert.Regexp(t, fmt.Sprintf(`set aside an event.*"event":"%s".*"user":"alice","status":%d`, api.History("alice")[0].ID, status), janitor.Log())

			janitor.Restart()
			r.poisonStatus.Store(0)
			require.Zero(t, store.Start("webhook", "resume", "--name", "stock").Wait())
			assert.Equal(t, slices.Concat(later, refused), subjects(r.await(t, 4)))
			assert.Equal(t, refused, subjects(r.late.distinct()))
			awaitSetAside(t, janitor, 0)
			assert.Zero(t, janitor.Metrics().Sum(lostTotal))
		})
	}
}

func TestAReceiverThatRefusesEverythingLosesNothing(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, answers(http.StatusBadRequest))
	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhook(t, "stock", r.url))
	want := logins(api, 3, alice)
	last := api.History("alice")[2].ID

	mendAfterTheLast := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Webhook-Id") == last {
			r.broken.Store(nil)
		}
		w.WriteHeader(http.StatusBadRequest)
	})
	r.broken.Store(&mendAfterTheLast)
	harness.Await(t, "every event to be refused", func() bool { return r.broken.Load() == nil })

	r.await(t, 3)
	assert.Equal(t, want, subjects(r.all()))
	assert.Zero(t, janitor.Metrics().Sum(setAsideTotal))
}

func TestAnEventThatIsSetAsideStaysInItsRealm(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, nil)
	r.poisonStatus.Store(http.StatusBadRequest)
	store := onCluster(t)
	api := store.API()
	entry := webhook(t, "stock", r.url)
	janitor := startWebhooks(t, store, api, entry)
	api.Login(poison)
	api.Login(alice)
	awaitSetAside(t, janitor, 1)
	janitor.Stop()

	r.poisonStatus.Store(0)
	janitor = store.Janitor("--webhooks-file", harness.File(t, strings.Replace(entry, "name: stock", "name: stock, realm: staff", 1)))
	awaitSetAside(t, janitor, 1)
	require.Zero(t, store.Start("webhook", "resume", "--name", "stock").Wait())
	awaitSetAside(t, janitor, 0)
	assert.Len(t, r.distinct(), 1)
}

func TestManyEventsThatAreTooLargeHoldUpNothingAndFewAreKept(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, nil)
	r.sizeLimit.Store(2000)
	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhook(t, "stock", r.url))
	first := api.Login(alice)
	for i := range 110 {
		api.Patch(first.Token, object{"cart": fmt.Sprintf("%2000d", i)}).Want(200)
		if i%10 == 0 {
			api.Patch(first.Token, object{"page": i}).Want(200)
		}
	}
	api.Patch(first.Token, object{"cart": nil}).Want(200)
	api.Logout(first.Token)

	assert.True(t, r.await(t, 14)[13].Ends())
	awaitSetAside(t, janitor, 100)
	assert.InDelta(t, 110, janitor.Metrics().Sum(setAsideTotal), 0)
	assert.InDelta(t, 10, janitor.Metrics().Sum(lostTotal), 0)
	assert.Equal(t, 10, strings.Count(janitor.Log(), "gave up an event"))

	history := api.History("alice")
	require.Zero(t, store.Start("webhook", "skip", "--name", "stock", "--event", history[50].ID).Wait())
	awaitSetAside(t, janitor, 99)
	janitor.AwaitMetric(1, "sojourn_webhook_skipped_events_total")

	ageOut(t, store)
	require.Zero(t, store.Start("webhook", "resume", "--name", "stock").Wait())
	awaitSetAside(t, janitor, 0)
	janitor.AwaitMetric(109, lostTotal)
}
