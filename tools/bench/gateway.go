package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// The names of the gateways in the samples.
const (
	sojournGateway = "gateway"
	peerGateway    = "oauth2-proxy"
	tunedPeer      = "tuned-oauth2-proxy"
)

// noCheck names the samples of the gateway's /ping, which is the most that any check could reach.
const noCheck = "no-check"

// checkHead is a browser's request as a reverse proxy passes it on, from after the path up to the cookies.
const checkHead = pageHeaders +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-GB,en;q=0.9\r\nReferer: https://app.example.com/reports\r\n" +
	"Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: same-origin\r\n" +
	"X-Forwarded-For: 203.0.113.7\r\nX-Forwarded-Host: app.example.com\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Uri: /reports/42\r\n" +
	"X-Request-Id: 5d41402abc4b2a76b9719d911017c592\r\n" + // without one, oauth2-proxy spends time on making its own
	"Cookie: "

// checkRow names the samples of one kind of user on one gateway.
func checkRow(gateway string, kind userKind) string {
	return fmt.Sprintf("%s-%d-groups", gateway, kind.groups)
}

// gateway measures /oauth2/auth beside oauth2-proxy's, and the memory that each takes.
func (b *bench) gateway(ctx context.Context) error {
	upstream := startSocketServer()
	defer upstream.Close()
	gateways, err := b.servers.StartGateways(ctx, upstream.URL)
	if err != nil {
		return err
	}
	var samples []sample
	var socketUsers []signedIn
	for _, kind := range userKinds {
		if b.quick {
			kind.users /= 5
		}
		log.Printf("signing in %d users with %d groups", kind.users, kind.groups)
		names := kind.register(gateways.Provider)
		users, sojournErr := signIn(gateways.Sojourn, names)
		peerUsers, peerErr := signIn(gateways.Peer, names)
		tunedUsers, tunedErr := signIn(gateways.TunedPeer, names)
		if err := errors.Join(sojournErr, peerErr, tunedErr); err != nil {
			return err
		}
		samples = append(samples,
			sample{row: checkRow(sojournGateway, kind), system: gateways.Sojourn, job: checks(gateways.Sojourn, users, b.window)},
			sample{row: checkRow(peerGateway, kind), system: gateways.Peer, job: checks(gateways.Peer, peerUsers, b.window)},
			sample{row: checkRow(tunedPeer, kind), system: gateways.TunedPeer, job: checks(gateways.TunedPeer, tunedUsers, b.window)},
		)
		socketUsers = append(socketUsers, users...)
	}
	samples = append(samples, sample{row: noCheck, system: gateways.Sojourn, job: pings(gateways.Sojourn, socketUsers[0], b.window)})
	if err := gateways.Sojourn.AwaitJanitor(ctx); err != nil {
		return err
	}

	before, start := gateways.Provider.Counts(), time.Now()
	if err := b.measureChecks(ctx, samples); err != nil {
		return err
	}
	if err := b.noteProviderRequests(before, gateways.Provider.Counts(), time.Since(start)); err != nil {
		return err
	}
	if err := errors.Join(b.notePeakMemory(sojournGateway, gateways.Sojourn), b.notePeakMemory(peerGateway, gateways.Peer)); err != nil {
		return err
	}
	return b.holdSockets(ctx, gateways.Sojourn, upstream, socketUsers)
}

// checks is a job that asks about each user in turn. Every answer must admit that user.
func checks(gateway *stack.System, users []signedIn, duration time.Duration) load.Job {
	return load.Job{
		Addr: gateway.Addr, Connections: 64, Duration: duration,
		Request: func(buf []byte, i int) []byte {
			return append(append(append(buf, "GET /oauth2/auth"+checkHead...), users[i%len(users)].cookies...), "\r\n\r\n"...)
		},
		Answer: func(i int, answer *fasthttp.Response) error {
			got, want := answer.Header.Peek("X-Auth-Request-User"), users[i%len(users)].name
			if answer.StatusCode() != http.StatusAccepted || string(got) != want {
				return fmt.Errorf("status %d and user %q, not 202 and %q", answer.StatusCode(), got, want)
			}
			return nil
		},
	}
}

// pings sends the same headers as checks, to a route that does nothing.
func pings(gateway *stack.System, user signedIn, duration time.Duration) load.Job {
	request := "GET /ping" + checkHead + user.cookies + "\r\n\r\n"
	return load.Job{
		Addr: gateway.Addr, Connections: 64, Duration: duration,
		Request: func(buf []byte, _ int) []byte { return append(buf, request...) },
	}
}

// measureChecks warms up, and then reverses the order of the samples after each round.
func (b *bench) measureChecks(ctx context.Context, samples []sample) error {
	for _, warmUp := range samples {
		warmUp.job.Duration = time.Second / 2
		if _, err := warmUp.job.Run(ctx); err != nil {
			return fmt.Errorf("warming up %s: %w", warmUp.row, err)
		}
	}
	for round := range b.rounds {
		log.Printf("round %d of %d", round+1, b.rounds)
		for _, s := range samples {
			if _, err := b.measure(ctx, s); err != nil {
				return err
			}
		}
		slices.Reverse(samples)
	}
	return nil
}

// noteProviderRequests fails if the checks caused any request. With or without checks, the gateway reads the
// provider's discovery document and keys once a minute, so that many of those requests are not counted.
func (b *bench) noteProviderRequests(before, after provider.Counts, elapsed time.Duration) error {
	asked := after.Total - before.Total
	for _, document := range []provider.Endpoint{provider.Discovery, provider.JWKS} {
		asked -= min(after.Endpoints[document]-before.Endpoints[document], 1+int(elapsed/time.Minute))
	}
	b.samples.Add("provider", "requests", float64(asked))
	if asked > 0 {
		return fmt.Errorf("the provider got %d requests during the checks; a run of over five minutes includes refreshes", asked)
	}
	return nil
}

func (b *bench) notePeakMemory(row string, gateway *stack.System) error {
	bytes, err := gateway.PeakMemory()
	if err == nil {
		b.samples.Add(row, "peak-mib", float64(bytes)/(1<<20))
	}
	return err
}
