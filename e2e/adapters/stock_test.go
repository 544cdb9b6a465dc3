//go:build adapters

package adapters

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	monthSeconds = 30 * 24 * 60 * 60
	// shortSeconds is a lifetime whose end a scenario waits for.
	shortSeconds = 8
)

func lifetimeSetting(seconds int) string { return "LIFETIME_SECONDS=" + strconv.Itoa(seconds) }

// appPair is one application with the same settings, on its stock store and on Sojourn.
type appPair struct{ stock, sojourn *runningApp }

func startAppPair(t *testing.T, framework string, api harness.API, redisURL string, env ...string) appPair {
	t.Helper()
	sojourn := startApplication(t, framework, api, firstKey, env...)
	stock := *sojourn
	stock.url, stock.process = stock.launch(t, append(env, "STORE=stock", "STOCK_REDIS_URL="+redisURL)...)
	stock.awaitReady(t)
	sojourn.awaitReady(t)
	return appPair{&stock, sojourn}
}

// TestAgainstStock plays each scenario on both stores. They may differ only as differences.md says.
func TestAgainstStock(t *testing.T) {
	t.Parallel()
	for _, framework := range features.stockStore {
		t.Run(framework, func(t *testing.T) {
			t.Parallel()
			api, redisURL := startSojournWithoutPolicy(t), redistest.Start(t, redistest.Options{}).URL
			byDefault := startAppPair(t, framework, api, redisURL)
			forAMonth := startAppPair(t, framework, api, redisURL, lifetimeSetting(monthSeconds))
			short := byDefault // the scenarios give each login its lifetime
			if !features.sessionLifetime.isIn(framework) {
				short = startAppPair(t, framework, api, redisURL, lifetimeSetting(shortSeconds))
			}

			intended, complete := readDifferences(t, framework), true
			var mu sync.Mutex
			play := func(setting string, pair appPair, s scenario) {
				if !s.needs.isIn(framework) {
					return
				}
				finished := false
				t.Run(setting+"/"+s.name, func(t *testing.T) {
					differences := compare(t, pair, s)
					mu.Lock()
					defer mu.Unlock()
					intended.requireListed(t, differences)
					finished = true
				})
				mu.Lock()
				defer mu.Unlock()
				complete = complete && finished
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
			if complete { // -run may have left scenarios out
				intended.requireAllOccurred(t)
			}
		})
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
			// Only an answer that sets a cookie has facts about its attributes.
			if was, is := stock.facts[fact], seen[1][i].facts[fact]; was != is && was != "" && is != "" {
				differences = append(differences, difference{step: s.name + ": " + stock.step, fact: fact, stock: was, sojourn: is})
			}
		}
	}
	return differences
}
