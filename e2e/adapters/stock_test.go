//go:build adapters

package adapters

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// shortSeconds is a lifetime whose end a scenario waits for.
const shortSeconds = 8

// appPair is one application with the same settings, on its stock store and on Sojourn.
type appPair struct{ stock, sojourn *runningApp }

// withStock starts the same application on its stock store.
func (a *runningApp) withStock(t *testing.T, redisURL string, env ...string) appPair {
	t.Helper()
	stock := *a
	stock.url, stock.process = stock.launch(t, append(env, "STORE=stock", "STOCK_REDIS_URL="+redisURL)...)
	stock.awaitReady(t)
	a.awaitReady(t)
	return appPair{&stock, a}
}

// compareWithStock plays each scenario on both stores, which may differ only as differences.md says.
// It is given the instance whose lifetime is a month, and starts the others.
func compareWithStock(t *testing.T, app *runningApp) {
	redisURL := redistest.Start(t, redistest.Options{}).URL
	startPair := func(env ...string) appPair {
		return app.startInstance(t, firstKey, env...).withStock(t, redisURL, env...)
	}
	forAMonth, byDefault := app.withStock(t, redisURL, lifetimeSetting(monthSeconds)), startPair()
	short := byDefault // the scenarios give each login its lifetime
	if !features.sessionLifetime.isIn(app.framework) {
		short = startPair(lifetimeSetting(shortSeconds))
	}

	intended := readDifferences(t, app.framework)
	var unfinished atomic.Int64 // -run may leave scenarios out
	play := func(setting string, pair appPair, s scenario) {
		if s.needs.isIn(app.framework) {
			unfinished.Add(1)
			t.Run(s.name+", "+setting, func(t *testing.T) {
				intended.requireListed(t, compare(t, pair, s))
				unfinished.Add(-1)
			})
		}
	}
	for _, s := range scenarios {
		play("default lifetime", byDefault, s)
		play("a month", forAMonth, s)
	}
	var waiting sync.WaitGroup
	for _, s := range expiryScenarios {
		waiting.Go(func() { play("seconds", short, s) })
	}
	waiting.Wait()
	if unfinished.Load() == 0 {
		intended.requireAllOccurred(t)
	}
}

// compare plays a scenario on both stores at once, and returns how they differ.
func compare(t *testing.T, pair appPair, s scenario) (differences []difference) {
	t.Helper()
	var seen [2][]observation
	harness.Parallel(t, 2, 2, func(i int) { seen[i] = record(t, []*runningApp{pair.stock, pair.sojourn}[i], s) })
	require.Len(t, seen[1], len(seen[0]))
	for i, stock := range seen[0] {
		for _, fact := range factNames {
			was, is := stock.facts[fact], seen[1][i].facts[fact]
			onlyOneCookie := (fact == "attributes" || fact == "lifetime") && (was == "" || is == "") // the fact "cookie" says that
			if was != is && !onlyOneCookie {
				differences = append(differences, difference{step: s.name + ": " + stock.step, fact: fact, stock: was, sojourn: is})
			}
		}
	}
	return differences
}
