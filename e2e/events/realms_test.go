package events

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestAWebhookGetsOneRealmOrAll(t *testing.T) {
	t.Parallel()
	store := onCluster(t)
	api := store.API("--api-keys-file", harness.File(t, "- {name: desk, realm: staff, key: the-staffs-key, scopes: [write, events]}"))
	staff := api.WithKey("the-staffs-key")
	receivers := map[string]*receiver{"all": newReceiver(t, nil), "default": newReceiver(t, nil), "staff": newReceiver(t, nil)}
	file := ""
	for name, r := range receivers {
		file += fmt.Sprintf("- {name: %s, url: %q, secretFile: %q, realm: %[1]s}\n", name, r.url, harness.File(t, webhookSecret))
	}
	for _, blank := range []string{"", `""`, `" "`, "~"} {
		blanked := harness.File(t, strings.Replace(file, "realm: all", "realm: "+blank, 1))
		assert.Contains(t, store.Start("janitor", "--webhooks-file", blanked).Refusal(), "realm is empty")
	}
	file = strings.Replace(file, ", realm: all", "", 1)
	store.Janitor("--webhooks-file", harness.File(t, file))
	for name, caller := range map[string]harness.Client{"all": api.Client, "default": api.Client, "staff": staff} {
		harness.Await(t, "the webhook's subscription", func() bool { return caller.Get("/v1/subscriptions/webhook:"+name).Status == 200 })
	}
	staff.Get("/v1/subscriptions/webhook:all").Want(404)
	staff.Delete("/v1/subscriptions/webhook:all").Want(204)
	api.Get("/v1/subscriptions/webhook:staff").Want(404)

	customers := []string{api.Login(alice).Session.ID, api.Login(object{}).Session.ID}
	members := []string{staff.Login(alice).Session.ID, staff.Login(object{}).Session.ID}
	harness.Await(t, "every webhook to pass every event", func() bool {
		return api.Subscription("webhook:all").Backlog+api.Subscription("webhook:default").Backlog+staff.Subscription("webhook:staff").Backlog == 0
	})
	for name, want := range map[string][]string{"all": slices.Concat(customers, members), "default": customers, "staff": members} {
		assert.ElementsMatch(t, want, subjects(receivers[name].distinct()), name)
	}
}

// twoRealms returns a client of the default realm and one of another, on a store of one partition.
func twoRealms(t *testing.T) (store *harness.Store, customers harness.API, staff harness.Client) {
	t.Helper()
	store = onCluster(t)
	store.Partitions = 1
	customers = store.API("--api-keys-file", harness.File(t, "- {name: desk, realm: staff, key: the-staffs-key, scopes: [write, events]}"))
	return store, customers, customers.WithKey("the-staffs-key")
}

func TestASubscriptionCountsOnlyItsRealmsEvents(t *testing.T) {
	t.Parallel()
	store, customers, staff := twoRealms(t)
	realms := []harness.Client{customers.Client, staff}
	write := func(rounds int) { // one event of the first realm and two of the second in each round
		for range rounds {
			staff.Login(object{})
			customers.Login(object{})
			staff.Login(object{})
		}
	}
	want := func(name string, backlog, lost [2]int) {
		t.Helper()
		for i, realm := range realms {
			got := realm.Subscription(name)
			assert.Equal(t, [2]int{backlog[i], lost[i]}, [2]int{got.Backlog, got.Lost}, "%s of realm %d", name, i)
		}
	}
	write(1)
	for _, realm := range realms {
		realm.Subscribe("all")
		realm.Put("/v1/subscriptions/later", object{}).Want(200)
	}
	write(4)
	want("all", [2]int{5, 10}, [2]int{})
	want("later", [2]int{4, 8}, [2]int{})

	for _, realm := range realms {
		realm.Ack("all", realm.Pull("all", 3, 5).AckToken).Want(204)
	}
	want("all", [2]int{2, 7}, [2]int{})

	strict := store.API("--log-retention=1s")
	harness.Await(t, "the events to be dropped", func() bool { return store.Redis.Client.XLen(t.Context(), store.Keys("log")[0]).Val() == 0 })
	strict.Stop()
	write(2)
	want("all", [2]int{2, 4}, [2]int{2, 7})
	for i, realm := range realms {
		realm.Subscribe("oldest")
		batch := realm.Pull("all", 1, 5)
		assert.Equal(t, []int{2, 7}[i], batch.Lost)
		realm.Ack("all", batch.AckToken).Want(204)
	}
	want("all", [2]int{1, 3}, [2]int{})
	want("oldest", [2]int{2, 4}, [2]int{})
}

func TestAnotherRealmsDroppedEventsAreNoLoss(t *testing.T) {
	t.Parallel()
	store, customers, staff := twoRealms(t)
	customers.Subscribe("quiet")
	staff.Subscribe("busy")
	for range 5 {
		staff.Login(object{})
	}

	strict := store.API("--log-retention=1s")
	harness.Await(t, "the events to be dropped", func() bool { return staff.Subscription("busy").Lost == 5 })
	strict.Stop()

	assert.Zero(t, customers.Subscription("quiet").Lost)
	assert.Zero(t, customers.Pull("quiet", 10, 0).Lost)
	assert.Equal(t, 5, staff.Pull("busy", 10, 5).Lost)
}

func TestEachRealmHasItsOwnLimitOfSubscriptions(t *testing.T) {
	t.Parallel()
	_, customers, staff := twoRealms(t)
	for i := range 100 {
		staff.Subscribe(user(i))
	}

	staff.Put("/v1/subscriptions/another", object{}).WantInvalid()
	customers.Subscribe("another")
}
