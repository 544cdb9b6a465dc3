package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

var (
	stores = []string{stack.Sojourn, stack.Stock, stack.NoStore}
	pages  = []string{"reads", "writes", "logins"}
)

// frameworks says how long each runtime needs until its code is compiled, and how many reads a second it stays below.
// The second figure sizes the supply of unread sessions.
var frameworks = map[string]struct {
	warmUp       time.Duration
	maxReadsRate int
}{
	"express": {6 * time.Second, 9000},
	"spring":  {45 * time.Second, 12000},
	"django":  {2 * time.Second, 2000},
}

// pageRow names the samples of one kind of page.
func pageRow(framework, page, store string) string { return framework + "-" + page + "-" + store }

// pages measures one framework's application on each store.
func (b *bench) pages(ctx context.Context, framework string) error {
	var apps []*application
	var loggedInBy time.Time
	for _, store := range b.stores {
		app, err := b.startApplication(ctx, framework, store)
		if err != nil {
			return fmt.Errorf("starting on %s: %w", store, err)
		}
		if store == stack.Sojourn {
			loggedInBy = time.Now()
		}
		apps = append(apps, app)
	}
	b.awaitDue(loggedInBy)

	// The stores take turns within a round, so that a slow spell of the machine affects them alike.
	for round := range b.rounds {
		log.Printf("round %d of %d", round+1, b.rounds)
		for _, page := range pages {
			for _, app := range apps {
				if err := b.measurePages(ctx, app, page, pageRow(framework, page, app.store)); err != nil {
					return err
				}
			}
		}
		slices.Reverse(apps)
	}
	return nil
}

func (b *bench) startApplication(ctx context.Context, framework, store string) (*application, error) {
	system, err := b.servers.StartApplication(ctx, framework, store)
	if err != nil {
		return nil, err
	}
	app := &application{System: system, store: store}
	if app.writers, err = app.logIn(ctx, 500); err != nil {
		return nil, err
	}
	if err := b.warmUp(ctx, app, frameworks[framework].warmUp); err != nil {
		return nil, err
	}
	// Without a store no session is ever due, so the same few serve for reads.
	if !b.quick && store != stack.NoStore {
		reads := int(float64(frameworks[framework].maxReadsRate) * b.window.Seconds())
		if app.readers, err = app.logIn(ctx, b.rounds*sessionsFor(reads)); err != nil {
			return nil, err
		}
	}
	return app, app.AwaitJanitor(ctx)
}

// warmUp sends each kind of page in turn, so that all are compiled together.
func (b *bench) warmUp(ctx context.Context, app *application, duration time.Duration) error {
	if b.quick {
		duration /= 3
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for _, job := range []load.Job{app.reads(app.writer), app.writes(), app.logins()} {
			// With few connections, a just-in-time compiler gets its share of the CPU.
			job.Connections, job.Duration = 4, 300*time.Millisecond
			if _, err := job.Run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) measurePages(ctx context.Context, app *application, page, row string) error {
	usesReaders := page == "reads" && app.readers != nil
	var job load.Job
	switch {
	case usesReaders:
		job = app.reads(app.readers.forRead)
		job.Count = app.readers.reads()
	case page == "reads":
		job = app.reads(app.writer)
	case page == "writes":
		job = app.writes()
	default:
		job = app.logins()
	}
	job.Duration = b.window
	requests, err := b.measure(ctx, sample{row: row, system: app.System, job: job, writes: page != "reads"})
	if err != nil || !usesReaders {
		return err
	}
	if requests == job.Count {
		return fmt.Errorf("%s: the unread sessions ran out; raise maxReadsRate for this machine", row)
	}
	app.readers = app.readers.after(requests)
	return nil
}
