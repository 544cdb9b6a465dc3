package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// service calls the API directly. Each round validates in three ways, beside the peer, and then creates, patches and logs out.
func (b *bench) service(ctx context.Context) error {
	sojourn, err := b.servers.StartSojourn(ctx)
	if err != nil {
		return err
	}
	tokens, err := fill(ctx, sojourn, b.sessions)
	if err != nil {
		return err
	}
	filledAt := time.Now()
	peer, err := b.servers.StartPeer(ctx)
	if err != nil {
		return err
	}
	peerTokens, err := fill(ctx, peer, b.sessions)
	if err != nil {
		return err
	}
	b.awaitDue(filledAt)

	const waysToValidate = 3
	share := b.sessions / b.rounds / waysToValidate
	if share < sessionsPerGroup {
		return fmt.Errorf("%d sessions are too few for %d rounds", b.sessions, b.rounds)
	}
	shares := slices.Collect(slices.Chunk(tokens, share))
	for round := range b.rounds {
		readers := shares[round*waysToValidate:]
		create, created := creation(sojourn, b.sessions+round*share, share)
		for _, s := range []sample{
			{row: "peer", system: peer, job: validations(peer, peerTokens[round*share:][:share])},
			{row: "validate", system: sojourn, job: validations(sojourn, readers[0])},
			{row: "list-of-1", system: sojourn, job: browserReads(sojourn, readers[1], 1)},
			{row: "list-of-32", system: sojourn, job: browserReads(sojourn, readers[2], 32), items: 32},
			{row: "create", system: sojourn, job: create, writes: true},
			{row: "patch", system: sojourn, job: forEach(sojourn, created, "PATCH /v1/session", `{"attributes":{"locale":"de-CH"}}`), writes: true},
			{row: "logout", system: sojourn, job: forEach(sojourn, created, "DELETE /v1/session", ""), writes: true},
		} {
			if _, err := b.measure(ctx, s); err != nil {
				return err
			}
		}
	}
	return nil
}

func validations(system *stack.System, sessions unread) load.Job {
	return apiJob(system, sessions.reads(), func(i int) apiCall {
		return apiCall{route: "GET /v1/session", token: sessions.forRead(i)}
	})
}

// browserReads validates sessions as adapters do, in lists of one length. Every item must find its user.
func browserReads(system *stack.System, sessions unread, length int) load.Job {
	job := apiJob(system, sessions.reads()/length, func(i int) apiCall {
		items := make([]string, length)
		for j := range items {
			items[j] = `{"cookies":["` + sessions.forRead(i*length+j) + `"]}`
		}
		return apiCall{route: "POST /v1/browser/read", body: `{"items":[` + strings.Join(items, ",") + `]}`}
	})
	job.Connections /= length // Every length has the same number of items in flight.
	job.Answer = func(_ int, answer *fasthttp.Response) error {
		if bytes.Count(answer.Body(), []byte(`"state":"user"`)) != length {
			return fmt.Errorf("not every item found its user: %s", answer.Body())
		}
		return nil
	}
	return job
}

// forEach sends one request with each token.
func forEach(system *stack.System, tokens []string, route, body string) load.Job {
	return apiJob(system, len(tokens), func(i int) apiCall { return apiCall{route, tokens[i], body} })
}
