//go:build faults

package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// run is a Redis of its own, two APIs, a janitor and the checker's load on them.
type run struct {
	t      *testing.T
	random *rand.Rand
	redis  *redistest.Server
	// store and config may be changed before start.
	store  *harness.Store
	config checker.Config

	apis    []harness.API
	janitor *harness.Process
	load    *checker.Load
}

const otherKey = "the-api-key-of-the-other-realm-of-the-load"

var (
	standalone = redistest.Options{}
	cluster    = redistest.Options{Topology: redistest.Cluster}
)

func newRun(t *testing.T, options redistest.Options) *run {
	t.Helper()
	options.Config = append([]string{"notify-keyspace-events Exe"}, options.Config...)
	redis := redistest.Start(t, options)
	store := harness.NewStore(t, redis)
	keys := fmt.Sprintf("- {name: other, key: %s, realm: %s, scopes: [validate, write, import, read, revoke, lock, events, admin]}", otherKey, checker.OtherRealm)
	store.Env = []string{"SOJOURN_API_KEYS_FILE=" + harness.File(t, keys)}
	return &run{
		t: t, random: rand.New(rand.NewPCG(*seed, 0)), redis: redis, store: store,
		config: checker.Config{Seed: *seed, APIKey: harness.APIKey, OtherKey: otherKey, Browsers: true, Erasures: true, Rate: *rate},
	}
}

// setenv gives variables, as NAME=value, to the services that start from here on.
func (r *run) setenv(variables ...string) { r.store.Env = append(r.store.Env, variables...) }

// start starts the services that are not running yet and the load, and lets it warm up.
func (r *run) start() *run {
	r.t.Helper()
	for len(r.apis) < 2 {
		r.apis = append(r.apis, r.store.API())
	}
	r.janitor = r.store.Janitor()
	r.apis[0].Subscribe(checker.Subscription)
	r.apis[0].WithKey(otherKey).Subscribe(checker.Subscription)
	r.config.APIs = []string{r.apis[0].Base, r.apis[1].Base}
	r.config.Partitions = r.store.Partitions
	var err error
	r.load, err = checker.Start(r.config)
	require.NoError(r.t, err)
	r.t.Cleanup(r.load.Stop)
	r.advance(500)
	return r
}

// advance waits until n more operations have had an answer.
func (r *run) advance(n int) {
	r.t.Helper()
	for target := r.load.Answered() + n; r.load.Answered() < target; {
		before := r.load.Answered()
		harness.Await(r.t, "the load to get an answer", func() bool { return r.load.Answered() > before })
	}
}

// repeat does a fault, and does it again until the load has reached -operations.
func (r *run) repeat(fault func()) {
	r.t.Helper()
	for again := true; again; again = r.load.Answered() < *operations {
		fault()
		r.advance(*operations / 20)
	}
}

// once does a fault halfway through the load.
func (r *run) once(fault func()) {
	r.t.Helper()
	r.advance(*operations/2 - r.load.Answered())
	fault()
	r.advance(*operations / 2)
}

// unanswered returns the operations of some kinds, or of any, that got a 503 or nothing.
func (r *run) unanswered(kinds ...checker.Kind) []checker.Record {
	return slices.DeleteFunc(r.load.Records(), func(record checker.Record) bool {
		return !record.Output.Unknown() || len(kinds) > 0 && !slices.Contains(kinds, record.Input.Kind)
	})
}

// awaitUnanswered waits until a fault has made one more operation fail.
func (r *run) awaitUnanswered() {
	r.t.Helper()
	before := r.load.Unknown()
	harness.Await(r.t, "an operation to fail", func() bool { return r.load.Unknown() > before })
}

func (r *run) check(model checker.Model) (checker.Report, error) {
	return r.load.Verify(model, r.store, r.apis[0].Client)
}

// verify ends the load and requires that the checker finds nothing.
func (r *run) verify(model checker.Model) checker.Report {
	r.t.Helper()
	report, err := r.check(model)
	if violation, ok := errors.AsType[*checker.Violation](err); ok {
		picture, drawErr := violation.Draw()
		err = errors.Join(err, drawErr)
		r.t.Logf("the history is drawn in %s", picture)
	}
	require.NoError(r.t, err, "rerun with SEED=%d", *seed)

	figures.Lock()
	defer figures.Unlock()
	figures.reports[r.t.Name()] = report
	return report
}

// logKey returns the key of a partition's log.
func (r *run) logKey(partition int) string {
	return r.store.Prefix + ":{" + format.Tag(partition, r.store.Partitions) + "}:log"
}

func (r *run) partitionOf(userID string) int {
	return session.UserPartition(userID, r.store.Partitions)
}

// everyNode sends one command to each data node.
func (r *run) everyNode(args ...any) {
	r.t.Helper()
	for _, node := range r.redis.Nodes() {
		require.NoError(r.t, node.Client.Do(r.t.Context(), args...).Err(), "%v", args)
	}
}
