package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
)

// The API's limits allow one user 1,000 sessions with just under 64 KiB of attributes each.
const (
	mostSessions     = 1000
	largestAttribute = 65_000
)

// largestRevocations measures for how long the largest revoke-all, lock and erasure block Redis.
func (b *bench) largestRevocations(ctx context.Context) error {
	routes := map[string]string{"revoke-all": "DELETE /v1/users/heavy/sessions", "lock": "PUT /v1/users/heavy/lock", "erasure": "DELETE /v1/users/heavy"}
	for range b.rounds {
		for row, route := range routes {
			if err := b.revokeLargestUser(ctx, row, route); err != nil {
				return fmt.Errorf("%s: %w", row, err)
			}
		}
	}
	return nil
}

func (b *bench) revokeLargestUser(ctx context.Context, row, route string) error {
	defer b.servers.Stop()
	// With the default budget, one user who writes this much this quickly gets 429.
	system, err := b.servers.StartSojourn(ctx, "--log-budget=16GiB")
	if err != nil {
		return err
	}
	login := apiCall{route: "POST /v1/sessions", body: `{"userId":"heavy","attributes":{"text":"` + strings.Repeat("x", largestAttribute) + `"}}`}
	logins := apiJob(system, mostSessions, func(int) apiCall { return login })
	logins.Connections = 1
	if _, err := logins.Run(ctx); err != nil {
		return err
	}
	if err := system.AwaitJanitor(ctx); err != nil {
		return err
	}

	revocation := apiJob(system, 1, func(int) apiCall { return apiCall{route: route} })
	revocation.Connections = 1
	revocation.Answer = func(i int, answer *fasthttp.Response) error {
		if !strings.Contains(string(answer.Body()), fmt.Sprint(`"revoked":`, mostSessions)) {
			return fmt.Errorf("not every session was revoked: %s", answer.Body())
		}
		return load.Success(i, answer)
	}
	longest, err := system.Redis.LongestCommand(ctx, func() error {
		_, err := b.measure(ctx, sample{row: row, system: system, job: revocation, writes: true})
		return errors.Join(err, system.Redis.AwaitErasures(ctx))
	})
	b.samples.Add(row, "longest", longest.Seconds()*1e3)
	return err
}
