package ops

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTakeoverCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, on := range []bool{true, false} {
		listener, err := Listen("test", "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, byNetHTTP := w.(http.Hijacker)
			w.Header().Set("Taken", fmt.Sprint(!byNetHTTP))
		}), func(*http.Request) bool { return true })
		require.NoError(t, err)
		listener.Takeover = on
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- listener.Serve(ctx, slog.New(slog.DiscardHandler)) }()

		var taken string
		for range 10 {
			answer, err := http.Get("http://" + listener.Addr())
			require.NoError(t, err)
			require.NoError(t, answer.Body.Close())
			taken = answer.Header.Get("Taken")
		}
		assert.Equal(t, fmt.Sprint(on), taken)
		stop()
		require.NoError(t, <-served)
	}
}
