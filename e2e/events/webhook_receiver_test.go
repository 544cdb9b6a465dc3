package events

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

func TestASecretIsRotatedWithoutARestart(t *testing.T) {
	t.Parallel()
	short := "whsec_" + base64.StdEncoding.EncodeToString([]byte("x"))
	validUnder := make(chan []string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var valid []string
		for _, secret := range []string{webhookSecret, short} {
			if verifier, err := standardwebhooks.NewWebhook(secret); assert.NoError(t, err) && verifier.Verify(body, r.Header) == nil {
				valid = append(valid, secret)
			}
		}
		validUnder <- valid
	}))
	t.Cleanup(server.Close)
	store := onCluster(t)
	api := store.API()
	file := harness.File(t, short)
	janitor := startWebhooks(t, store, api, fmt.Sprintf("- {name: stock, url: %q, secretFile: %q}", server.URL, file))
	janitor.AwaitWarning("shorter than 24 bytes")

	for _, secrets := range [][]string{{short}, {webhookSecret, short}, {webhookSecret}} {
		harness.Rewrite(t, file, strings.Join(secrets, "\n"))
		api.Login(alice)
		harness.Await(t, "a post", func() bool { return len(validUnder) > 0 })
		assert.Equal(t, secrets, <-validUnder)
	}
	assert.Equal(t, 1, strings.Count(janitor.Log(), "shorter than 24 bytes"))
}

func TestTheExpressReceiverOfTheDocsWorks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/express")))
	install := exec.CommandContext(t.Context(), "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
	install.Dir = dir
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)
	program := filepath.Join(dir, "receiver.mjs")
	require.NoError(t, os.WriteFile(program, []byte(manual.Example(t, "webhook-receiver.mjs")), 0o600))

	addr := harness.ReserveAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	express := harness.Start(t, "node", []string{"HOST=" + host, "PORT=" + port, "WEBHOOK_SECRET=" + webhookSecret}, program)
	post := func(contentType string) int {
		response, err := http.Post("http://"+addr+"/hooks/sojourn", contentType, strings.NewReader(`{"type": "unsigned"}`))
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	harness.Await(t, "the receiver to refuse an unsigned event", func() bool { return post("application/cloudevents+json") == http.StatusForbidden })
	assert.Equal(t, http.StatusUnsupportedMediaType, post("application/json"))

	store := onCluster(t)
	api := store.API()
	janitor := startWebhooks(t, store, api, webhook(t, "stock", "http://"+addr+"/hooks/sojourn"))
	api.Logout(api.Login(object{"userId": "alice", "attributes": object{"cart": strings.Repeat("é", 32_000)}}).Token)

	janitor.AwaitMetric(2, "sojourn_webhook_deliveries_total", `result="ok"`)
	history := api.History("alice")
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "session.created "+history[0].ID+"\nsession.revoked "+history[1].ID+"\n", express.Output())
	})
}
