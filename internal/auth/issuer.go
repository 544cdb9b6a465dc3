package auth

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
)

const (
	refreshInterval = time.Minute     // so that a key that the issuer withdraws stops working
	retryInterval   = 5 * time.Second // after a failed fetch, and between the fetches that tokens cause
	fetchTimeout    = 5 * time.Second
	fetchWaitTime   = time.Second // how long a request waits for a fetch
)

// issuer keeps the signing keys of one OIDC issuer. oidc.RemoteKeySet does not serve here: it
// fetches for every bad signature, and never drops a key otherwise.
type issuer struct {
	url     string
	cluster Cluster
	log     *slog.Logger
	bad     prometheus.Gauge

	keys     atomic.Pointer[keySet] // nil until a fetch succeeds; a failed one leaves them
	onDemand *rate.Limiter

	fromCluster, discovered keySource // only the fetch under way uses them

	mu       sync.Mutex
	fetching chan struct{} // closed when the fetch under way ends; nil if there is none
	due      time.Time
	err      error // of the last fetch
	failing  bool  // the failure has been logged
}

// newIssuer starts the first fetch.
func newIssuer(url string, cluster Cluster, log *slog.Logger, bad prometheus.Gauge) *issuer {
	i := &issuer{url: url, cluster: cluster, log: log, bad: bad, onDemand: rate.NewLimiter(rate.Every(retryInterval), 2)}
	i.fetchIf(func() bool { return true })
	return i
}

// fetchIf starts a fetch if none is under way and wanted says so. It returns i.fetching.
func (i *issuer) fetchIf(wanted func() bool) <-chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.fetching == nil && wanted() {
		i.fetching = make(chan struct{})
		go i.fetch()
	}
	return i.fetching
}

// keySource is one place that lists an issuer's keys.
type keySource struct {
	keys *keySet // the latest that it gave
	err  error   // of the latest fetch
}

// fetch asks the Kubernetes API, if the issuer is this pod's cluster, and the issuer's discovery document.
// Neither is enough alone: a managed cluster's API may list only some of the keys, and a private
// cluster's discovery document may be out of reach.
func (i *issuer) fetch() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	keys, isOwnCluster, err := i.cluster.fetchKeys(ctx, i.url)
	if !isOwnCluster {
		i.fromCluster = keySource{}
	}
	i.update(&i.fromCluster, keys, err)

	if !isAPIServer(i.url) {
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		keys, err := discoverKeys(ctx, i.url)
		if isOwnCluster && err != nil && i.discovered.err == nil {
			i.log.Warn("cannot read the discovery document of this cluster's issuer; a key that the Kubernetes API does not list may be missing", "issuer", i.url, "error", err)
		}
		i.update(&i.discovered, keys, err)
	}
	i.finishFetch(cmp.Or(i.failureOf(i.fromCluster), i.failureOf(i.discovered)))
}

// update puts the result of one source in force at once, since the other source may be slow.
func (i *issuer) update(source *keySource, keys *keySet, err error) {
	source.keys, source.err = cmp.Or(keys, source.keys), err
	if joined := join(i.fromCluster.keys, i.discovered.keys); keys != nil && !joined.equal(i.keys.Load()) {
		i.keys.Store(joined) // after a change of keys, every token is verified again
	}
}

// failureOf ignores the error of a source that has never answered, as long as the other source has.
func (i *issuer) failureOf(source keySource) error {
	if source.keys == nil && i.keys.Load() != nil {
		return nil
	}
	return source.err
}

func (i *issuer) finishFetch(err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.err = err
	if err != nil {
		i.due = time.Now().Add(retryInterval)
		i.bad.Set(1)
	} else {
		i.due = time.Now().Add(refreshInterval)
		i.bad.Set(0)
	}
	close(i.fetching)
	i.fetching = nil
}

// awaitFetch waits for any fetch under way, and returns the error of the last one.
func (i *issuer) awaitFetch() error {
	if done := i.fetchIf(func() bool { return false }); done != nil {
		<-done
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}

// maintain starts a fetch if one is due, and logs when failures begin and end.
func (i *issuer) maintain() {
	i.fetchIf(func() bool { return time.Now().After(i.due) })
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case i.err != nil && !i.failing:
		i.log.Error("cannot fetch an issuer's keys; those already held stay in force", "issuer", i.url, "error", i.err)
	case i.err == nil && i.failing:
		i.log.Info("fetched an issuer's keys", "issuer", i.url)
	}
	i.failing = i.err != nil
}

// freshKeys returns the keys after another fetch, unless tokens have caused too many fetches recently.
func (i *issuer) freshKeys() *keySet {
	if done := i.fetchIf(i.onDemand.Allow); done != nil {
		select {
		case <-done:
		case <-time.After(fetchWaitTime):
		}
	}
	return i.keys.Load()
}
