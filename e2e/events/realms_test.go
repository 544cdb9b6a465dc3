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
