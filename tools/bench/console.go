package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// The full store has ten times --sessions, and a lock for each hundred of those.
const (
	fullStoreFactor = 10
	sessionsPerLock = 100
	locksOnAPage    = 50
	// The user who is looked at has logged in this often, and is still logged in on the last three devices.
	shownLogins, shownDevices = 10, 3
)

// consoleViews are the pages that are timed. Each shows a text once for each of its items.
var consoleViews = []struct {
	name, path, text string
	items            int
}{
	{"user", "/realms/default/user?id=shown", "Signed in.", shownLogins},
	{"locks", "/realms/default/locks", "a chargeback", locksOnAPage},
	{"history", "/v1/users/shown/events?order=newest", `"session.created"`, shownLogins}, // the API has no index
}

// consoleStores are compared. The small one holds only what the pages show, and the empty one not even that.
var consoleStores = []string{"empty", "small", "full"}

func consoleRow(view, store string) string { return "console-" + view + "-" + store }

// console measures whether pages get slower as the store grows, and what an erasure costs in the full one.
func (b *bench) console(ctx context.Context) error {
	systems := map[string]*stack.System{}
	for _, store := range consoleStores {
		system, err := b.servers.StartConsole(ctx)
		if err == nil && store != "empty" {
			err = b.fillForConsole(ctx, system, store == "full")
		}
		if err != nil {
			return err
		}
		systems[store] = system
	}
	for range b.rounds {
		for view := range consoleViews {
			for _, store := range consoleStores {
				if err := b.timeView(ctx, view, store, systems[store]); err != nil {
					return err
				}
			}
		}
	}
	peak, err := systems["full"].PeakMemory()
	b.samples.Add("console", "peak-mib", float64(peak)/(1<<20))
	for round := 0; round < b.rounds && err == nil; round++ {
		err = b.timeErasure(ctx, systems["full"], fmt.Sprintf(userFormat, b.sessions*fullStoreFactor/sessionsPerUser-1-round))
	}
	return err
}

func (b *bench) fillForConsole(ctx context.Context, system *stack.System, isFull bool) error {
	locks := locksOnAPage
	if isFull {
		if _, err := fill(ctx, system, b.sessions*fullStoreFactor); err != nil {
			return err
		}
		locks = b.sessions * fullStoreFactor / sessionsPerLock
	}
	var calls []apiCall
	for i := range locks {
		calls = append(calls, apiCall{route: fmt.Sprintf("PUT /v1/users/locked-%d/lock", i), body: `{"reason":"a chargeback"}`})
	}
	for i := range shownLogins {
		if i == shownLogins-shownDevices {
			calls = append(calls, apiCall{route: "DELETE /v1/users/shown/sessions?operator=support&note=ticket"})
		}
		calls = append(calls, apiCall{route: "POST /v1/sessions", body: `{"userId":"shown","client":` + referenceClient + `,"attributes":` + referenceAttributes + `}`})
	}
	job := apiJob(system, len(calls), func(i int) apiCall { return calls[i] })
	job.Connections = 1
	if _, err := job.Run(ctx); err != nil {
		return err
	}
	return errors.Join(system.AwaitJanitor(ctx), system.AwaitConsole(ctx))
}

// timeView keeps the median time of a page that is asked for again and again on one connection.
func (b *bench) timeView(ctx context.Context, index int, store string, system *stack.System) error {
	view := consoleViews[index]
	job := apiJob(system, 0, func(int) apiCall { return apiCall{route: "GET " + view.path} })
	job.Connections, job.Duration = 1, b.window/3
	if view.name != "history" {
		job.Addr = system.Console
	}
	job.Answer = func(i int, answer *fasthttp.Response) error {
		if shown := bytes.Count(answer.Body(), []byte(view.text)); store != "empty" && shown != view.items {
			return fmt.Errorf("%s shows %d items, not %d", view.path, shown, view.items)
		}
		return load.Success(i, answer)
	}
	result, err := job.Run(ctx)
	if err == nil {
		b.samples.Add(consoleRow(view.name, store), "ms", result.Percentile(50).Seconds()*1e3)
	}
	return err
}

func (b *bench) timeErasure(ctx context.Context, system *stack.System, user string) error {
	began := time.Now()
	longest, err := system.Redis.LongestCommand(ctx, func() error {
		job := apiJob(system, 1, func(int) apiCall { return apiCall{route: "DELETE /v1/users/" + user} })
		job.Connections = 1
		_, err := job.Run(ctx)
		return errors.Join(err, system.Redis.AwaitErasures(ctx))
	})
	b.samples.Add("erasure-in-full", "longest", longest.Seconds()*1e3)
	b.samples.Add("erasure-in-full", "seconds", time.Since(began).Seconds())
	return err
}
