package spring_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

type counts = map[spring.Kind]int

func TestEachFaultIsFoundAndOnlyTheDeadAreRemoved(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("secret-sound", "alice")
		r.save("secret-forever", "alice")
		r.do("persist", ":secret-forever")
		r.save("secret-unlisted", "bob")
		r.do("srem", "", "secret-unlisted")
		r.save("secret-unindexed", "carol")
		r.do("del", ":userId:carol")
		r.do("hset", ":secret-dead:phantom", "_class", "com.example.Session")
		sound := r.contents()
		r.leak("secret-dead", "alice")
		r.leak("secret-dead2", "dave")
		r.do("del", ":secret-dead2:phantom")
		r.do("hset", ":secret-half", "lastSeenAt", 2, "attributes.[new]", "x")
		leaky := r.contents()
		sound[":secret-dead:phantom"] = leaky[":secret-dead:phantom"]
		want := counts{
			spring.DeadID: 2, spring.DeadIndexMember: 2, spring.OrphanHelper: 2, spring.HalfEntity: 1,
			spring.NoTTL: 1, spring.Unindexed: 2,
		}

		report := r.audit(false)
		assert.Equal(t, want, found(report))
		assert.Equal(t, 10, report.Left())
		assert.Equal(t, 4, report.Entities)
		assert.Equal(t, len(leaky), report.Keys)
		assert.Equal(t, []string{"userId"}, report.Indexes)
		assert.Zero(t, report.Unrecognised)
		for _, f := range report.Findings {
			assert.Equal(t, f.Fixable, f.Bytes > 0, f.Kind)
		}
		text, err := json.Marshal(report)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "secret")
		assert.Equal(t, leaky, r.contents())

		report = r.audit(true)
		assert.Equal(t, want, found(report))
		assert.Equal(t, 3, report.Left())
		assert.Equal(t, sound, r.contents())
	})
}

func TestNamesThatLookLikeSyntaxAreText(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s).within(`:[a-z]*?\:`)
		r.save("a:b", "urn:user:1")
		r.save("userId:7", "idx")
		r.save("x:idx", "y:idx")
		r.save("\xff é", "")
		sound := r.contents()
		for i, user := range []string{"urn:user:1", "idx", "y:idx", ""} {
			id := fmt.Sprint("userId:gone:", i)
			r.leak(id, user)
			r.do("del", ":"+id+":phantom")
		}

		report := r.audit(true)
		assert.Equal(t, counts{spring.DeadID: 4, spring.DeadIndexMember: 4, spring.OrphanHelper: 4}, found(report))
		assert.Equal(t, sound, r.contents())
	})
}

func TestKeysThatOnlyShareThePrefixAreLeftAlone(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("1", "alice")
		nested := r.within(":admin")
		nested.save("2", "root")
		nested.leak("3", "root")
		r.do("sadd", ":online:today", "alice", "bob")
		r.do("sadd", ":search:idx", "word")
		r.do("hset", ":stats", "logins", 7)
		r.do("set", ":counter", 1)
		before := r.contents()

		report := r.audit(true)
		assert.Empty(t, found(report))
		assert.Equal(t, 8, report.Unrecognised)
		assert.Equal(t, before, r.contents())
	})
}

func TestAWrongKeyspaceLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	r.do("sadd", "-visitors", "alice")
	r.do("hset", "-visitors:bob", "name", "Bob")
	before := r.contents()
	for suffix, keys := range map[string]int{"s": 0, ":": 0, ":userId": 1, ":userId:alice": 1, "-visitors": 2} {
		report := r.within(suffix).audit(true)
		assert.Empty(t, found(report), suffix)
		assert.Equal(t, keys, report.Keys, suffix)
		assert.Equal(t, keys, report.Unrecognised, suffix)
		assert.Len(t, report.Problems, 1, suffix)
	}
	assert.Equal(t, before, r.contents())
}

func TestEntitiesWrittenWithoutTypeHintsAreNotHalves(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	r.do("hdel", ":1", "_class")
	r.do("hdel", ":1:phantom", "_class")
	before := r.contents()
	assert.Empty(t, found(r.audit(true)))
	assert.Equal(t, before, r.contents())
}

func TestAnIndexWhoseHelpersAreGoneCanBeNamed(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.do("sadd", "", "1")
	r.do("sadd", ":userId:alice", "1")
	assert.Equal(t, 2, r.audit(true).Unrecognised)

	options := r.options(true)
	options.Indexes = []string{"userId"}
	report, err := spring.Audit(t.Context(), r.conn, options)
	require.NoError(t, err)
	assert.Equal(t, counts{spring.DeadID: 1, spring.DeadIndexMember: 1}, found(report))
	assert.Empty(t, r.contents())
}

func TestLargeSetsAreReadToTheirEndWithinTheRate(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		const dead, rate = 1200, 20_000
		r := newRepository(t, s)
		r.save("live", "bot")
		sound := r.contents()
		var ids []any
		for i := range dead {
			ids = append(ids, fmt.Sprint("id-", i))
		}
		r.do("sadd", "", ids...)
		r.do("sadd", ":userId:bot", ids...)

		options, reports := r.options(true), 0
		options.Rate, options.Progress = rate, func(string, int, spring.Report) { reports++ }
		start := time.Now()
		report, err := spring.Audit(t.Context(), r.conn, options)
		require.NoError(t, err)
		assert.Equal(t, counts{spring.DeadID: dead, spring.DeadIndexMember: dead}, found(report))
		assert.Equal(t, sound, r.contents())
		assert.Greater(t, time.Since(start), 2*dead*10*time.Second/rate, "each member takes more than ten commands")
		assert.Greater(t, reports, 2*dead/500)
	})
}

func TestAnAuditNeedsOnlyToReadAndItsErrorsHoldNoID(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{Config: []string{
		"user reader on >pw ~* +@read +@connection",
		"user narrow on >pw ~*:idx ~*:phantom +@all",
	}})
	r := newRepository(t, s)
	r.save("secret-live", "alice")
	r.leak("secret-dead", "alice")
	before := r.contents()

	r.conn = connect(t, s.URLAs("reader", "pw"), s)
	assert.Equal(t, 3, r.audit(false).Left())
	for _, user := range []string{"reader", "narrow"} {
		_, err := spring.Audit(t.Context(), connect(t, s.URLAs(user, "pw"), s), r.options(true))
		require.ErrorContains(t, err, "NOPERM")
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.Equal(t, before, r.contents())
}

func TestWithoutMemoryUsageOnlyTheEstimateIsMissing(t *testing.T) {
	t.Parallel()
	for name, config := range map[string][]string{
		"denied":  {"user auditor on >pw ~* +@all -memory"},
		"renamed": {"user auditor on >pw ~* +@all", `rename-command MEMORY ""`},
	} {
		s := redistest.Start(t, redistest.Options{Config: config})
		r := newRepository(t, s)
		r.conn = connect(t, s.URLAs("auditor", "pw"), s)
		r.save("live", "alice")
		r.leak("dead", "alice")
		r.do("hset", ":half", "lastSeenAt", 2)
		r.do("sadd", principalIndex+"alice", java(deadID))

		report := r.audit(true)
		assert.Len(t, found(report), 5, name)
		assert.Zero(t, report.Left(), name)
		assert.False(t, report.BytesEstimated, name)
		assert.Empty(t, report.Problems, name)
	}
}
