package webhook

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

func TestLookingAheadKeepsEachUsersOrder(t *testing.T) {
	t.Parallel()
	const always = 1000
	for name, c := range map[string]struct {
		events   []string       // each begins with its user
		refusals map[string]int // how often the receiver refuses an event
		accepted []string
	}{
		"a user's first event comes before another's second": {
			[]string{"a1", "b1", "b2", "c1"}, map[string]int{"a1": always, "b1": 1}, []string{"c1", "b1", "b2"},
		},
		"an event that overtook its user's is repeated in its place": {
			[]string{"a1", "b1", "b2"}, map[string]int{"a1": always, "b1": 1}, []string{"b2", "b1", "b2"},
		},
		"so is one that overtook the refused event": {[]string{"a1", "a2"}, map[string]int{"a1": 4}, []string{"a2", "a1", "a2"}},
		"another user's is not repeated":            {[]string{"a1", "b1"}, map[string]int{"a1": 4}, []string{"b1", "a1"}},
	} {
		var mu sync.Mutex
		var accepted []string
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			id := r.Header.Get("Webhook-Id")
			if c.refusals[id]--; c.refusals[id] >= 0 {
				w.WriteHeader(http.StatusBadRequest)
			} else {
				accepted = append(accepted, id)
			}
		}))
		endpoint := Endpoint{Name: "stock", URL: receiver.URL, SecretFile: filepath.Join(t.TempDir(), "secret")}
		require.NoError(t, os.WriteFile(endpoint.SecretFile, []byte("whsec_b2xk"), 0o600))
		sessions, sub := openStore(t, storeConfig())
		s := NewSender(endpoint, sessions, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
		var waiting []format.Entry
		for _, id := range c.events {
			waiting = append(waiting, format.Entry{Event: session.Event{ID: id, UserID: id[:1]}})
		}

		for turn := 0; len(waiting) > 0; turn++ {
			require.Less(t, turn, 20, name)
			_, err := Resume(t.Context(), sessions.Catalog, sub) // ends the pause
			require.NoError(t, err)
			waiting = waiting[s.postBatch(t.Context(), sub, 0, waiting, time.Now().Add(time.Minute)).handled:]
		}
		receiver.Close()
		assert.Equal(t, c.accepted, accepted, name)
	}
}
