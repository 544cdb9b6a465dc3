package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// heavyLoad is traffic that stays inside the API's stated limits, but is as dear as they allow.
type heavyLoad struct {
	row     string
	prepare preparation
	tenfold bool // it runs again with ten times the clients
	flags   []string
}

// preparation puts into the store what a load needs, and returns the load.
type preparation func(ctx context.Context, s *store, span time.Duration) (flood, error)

// roomyLog lets one user's large sessions be created within a minute.
var roomyLog = []string{"--log-budget=16GiB"}

var heavyLoads = []heavyLoad{
	{row: "polls", prepare: longPolls(1000), tenfold: true},
	{row: "most-polls", prepare: longPolls(4096)}, // Ten times as many would need more ports than loopback has.
	{row: "consumer", prepare: consumers(1)},
	{row: "consumers", prepare: consumers(mostSubscriptions), tenfold: true},
	{row: "patches", prepare: largePatches, tenfold: true},
	{row: "bodies", prepare: largeBodies, tenfold: true},
	{row: "large-lists", prepare: lists(200, 32, largeAttributes), tenfold: true},
	{row: "long-lists", prepare: lists(500, mostSessions, referenceAttributes), tenfold: true},
	{row: "logins", prepare: loginsAtLimit, tenfold: true},
	{row: "peeks", prepare: peeks, tenfold: true},
	{row: "revoke-all", prepare: largestRevocation, flags: roomyLog},
	{row: "lock", prepare: largestLock, flags: roomyLog},
}

const heavyUser = "/v1/users/heavy"

// largeAttributes is just under the limit of 64 KiB.
var largeAttributes = `{"text":"` + strings.Repeat("x", 65_000) + `"}`

func heavyLogin(attributes string) stack.Request {
	return stack.Request{Method: http.MethodPost, Path: "/v1/sessions", Body: `{"userId":"heavy","attributes":` + attributes + `}`}
}

func (s *store) logInHeavyUser(ctx context.Context, sessions int, attributes string) error {
	login := heavyLogin(attributes)
	for range sessions {
		if err := login.Send(ctx, s.Addr); err != nil {
			return err
		}
	}
	return nil
}

// together is a flood whose clients all send a request at once, each second.
func (s *store) together(clients int, request stack.Request) flood {
	return flood{clients: clients, period: time.Second, send: func(ctx context.Context, _ int) error { return request.Send(ctx, s.Addr) }}
}

// steadily is a flood of evenly spaced requests.
func (s *store) steadily(perSecond int, request stack.Request) flood {
	f := s.together(perSecond/10, request)
	f.period, f.steady = time.Second/10, true
	return f
}

func longPolls(clients int) preparation {
	return func(ctx context.Context, s *store, span time.Duration) (flood, error) {
		body := fmt.Sprintf(`{"waitSeconds":%.0f}`, math.Ceil(span.Seconds()))
		pull := stack.Request{Method: http.MethodPost, Path: subscriptionPath(0) + "/pull", Body: body}
		return s.together(clients, pull), s.subscribe(ctx, 1, `{"types":["session.expired"]}`)
	}
}

// consumers pull and acknowledge the bystander's logins.
func consumers(subscriptions int) preparation {
	return func(ctx context.Context, s *store, _ time.Duration) (flood, error) {
		consume := func(ctx context.Context, client int) error {
			return s.pull(ctx, subscriptionPath(client%subscriptions), time.Second, func(event) {})
		}
		return flood{clients: subscriptions, send: consume}, s.subscribe(ctx, subscriptions, `{}`)
	}
}

func largePatches(ctx context.Context, s *store, _ time.Duration) (flood, error) {
	tokens, err := s.create(ctx, 1, nil)
	patch := stack.Request{Method: http.MethodPatch, Path: "/v1/session", Token: tokens[0], Body: `{"attributes":` + largeAttributes + `}`}
	return s.steadily(220, patch), err
}

// largeBodies are nearly 128 KiB of empty objects, the dearest JSON to decode. Serving one means answering 413.
func largeBodies(_ context.Context, s *store, _ time.Duration) (flood, error) {
	return s.together(1000, heavyLogin(`{"list":[`+strings.Repeat("{},", 43_000)+`{}]}`)), nil
}

func lists(clients, sessions int, attributes string) preparation {
	return func(ctx context.Context, s *store, _ time.Duration) (flood, error) {
		list := stack.Request{Method: http.MethodGet, Path: heavyUser + "/sessions?limit=1000"}
		return s.together(clients, list), s.logInHeavyUser(ctx, sessions, attributes)
	}
}

func loginsAtLimit(ctx context.Context, s *store, _ time.Duration) (flood, error) {
	return s.steadily(100, heavyLogin(referenceAttributes)), s.logInHeavyUser(ctx, mostSessions, referenceAttributes)
}

func peeks(ctx context.Context, s *store, span time.Duration) (flood, error) {
	// The session outlives the quiet span and both loads, and is due by the end of the quiet one.
	idle := 5*span + 20*time.Second
	tokens, err := s.create(ctx, 1, idleTimeout(idle))
	time.Sleep(idle/10 - span/2)
	return s.steadily(200, stack.Request{Method: http.MethodGet, Path: "/v1/session?touch=false", Token: tokens[0]}), err
}

func largestRevocation(ctx context.Context, s *store, span time.Duration) (flood, error) {
	f := s.together(1, stack.Request{Method: http.MethodDelete, Path: heavyUser + "/sessions"})
	f.period = span
	return f, s.logInHeavyUser(ctx, mostSessions, largeAttributes)
}

// largestLock ends the most sessions of the largest size, while a stream delivers their events.
func largestLock(ctx context.Context, s *store, span time.Duration) (flood, error) {
	if err := s.logInHeavyUser(ctx, mostSessions, largeAttributes); err != nil {
		return flood{}, err
	}
	stream, err := s.streamRevocations(ctx)
	if err != nil {
		return flood{}, err
	}
	go func() {
		defer stream.Close()
		_, _ = io.Copy(io.Discard, stream) // It ends when the API is stopped.
	}()
	f := s.together(1, stack.Request{Method: http.MethodPut, Path: heavyUser + "/lock"})
	f.period = span
	return f, nil
}
