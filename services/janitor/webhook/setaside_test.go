package webhook

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

func newSender(t *testing.T) (*Sender, *format.Subscription) {
	t.Helper()
	sessions, sub := openStore(t, storeConfig())
	return NewSender(Endpoint{Name: "stock"}, sessions, slog.New(slog.DiscardHandler), prometheus.NewRegistry()), sub
}

func TestAFullListDropsNothingForAReceiverThatIsPartlyBroken(t *testing.T) {
	t.Parallel()
	s, sub := newSender(t)
	for i := range maxSetAside + 1 {
		entry := format.Entry{Event: session.Event{ID: strconv.Itoa(i)}}
		require.Equal(t, i < maxSetAside, s.putAside(t.Context(), sub, 0, &entry, &refusalError{status: http.StatusBadRequest}))
	}
	kept := s.backoff.current(sub).SetAside
	assert.Len(t, kept, maxSetAside)
	assert.Equal(t, "0", kept[0].ID)
}

func TestLargeEventsDisplaceThoseOfTheirOwnPartition(t *testing.T) {
	t.Parallel()
	s, sub := newSender(t)
	for i := range maxSetAside + 2 {
		entry := format.Entry{Event: session.Event{ID: strconv.Itoa(i)}}
		require.True(t, s.putAside(t.Context(), sub, min(i, 1), &entry, &refusalError{status: http.StatusRequestEntityTooLarge}))
	}
	kept := s.backoff.current(sub).SetAside
	assert.Len(t, kept, maxSetAside)
	assert.Equal(t, []string{"0", "3"}, []string{kept[0].ID, kept[1].ID})
}

func TestWhichFailuresSetAnEventAside(t *testing.T) {
	t.Parallel()
	always, never := func(int) bool { return true }, func(int) bool { return false }
	for name, c := range map[string]struct {
		err            error
		othersAccepted func(try int) bool
		setAsideAt     int // 0 for never
	}{
		"400 while others arrive":       {&refusalError{status: 400}, always, 4},
		"403 while others arrive":       {&refusalError{status: 403}, always, 6},
		"no answer while others arrive": {errors.New("EOF"), always, 6},
		"400 after one other event":     {&refusalError{status: 400}, func(try int) bool { return try == 9 }, 9},
		"400 since a change of secret":  {&refusalError{status: 400}, func(try int) bool { return try <= 2 }, 0},
		"401 for every event":           {&refusalError{status: 401}, never, 0},
		"413 for every event":           {&refusalError{status: 413}, never, 0},
		"a receiver that is down":       {errors.New("connection refused"), never, 0},
		"a receiver in a crash loop":    {&refusalError{status: 502}, func(try int) bool { return try%2 == 0 }, 0},
		"an overloaded receiver":        {&refusalError{status: 503}, always, 0},
		"a rate limit":                  {&refusalError{status: 429}, always, 0},
		"a refusal with Retry-After":    {&refusalError{status: 413, retryAfter: time.Second}, always, 0},
	} {
		s, sub := newSender(t)
		setAsideAt := 0
		for try := 1; try <= 12 && setAsideAt == 0; try++ {
			if c.othersAccepted(try) {
				s.accepted.Add(1)
			}
			if goOn, _ := s.handleFailure(t.Context(), sub, 0, make([]format.Entry, 1), time.Now(), "", c.err); goOn {
				setAsideAt = try
			}
		}
		assert.Equal(t, c.setAsideAt, setAsideAt, name)
	}
}

func TestRetriesComeAtDoublingTimesAndThenHourly(t *testing.T) {
	t.Parallel()
	start := session.TimeOf(time.Now())
	aside := format.SetAside{Since: start, Tried: start}
	var minutes []int
	for minute := range 200 {
		if now := start.Add(time.Duration(minute) * time.Minute); retryIsDue(&aside, now) {
			aside.Tried, minutes = now, append(minutes, minute)
		}
	}
	assert.Equal(t, []int{1, 2, 4, 8, 16, 32, 64, 124, 184}, minutes)
	assert.True(t, retryIsDue(&aside, start), "after the clock was set back")
}
