package spring_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	principalIndex = ":index:org.springframework.session.FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:"
	reactiveIndex  = ":sessions:index:PRINCIPAL_NAME_INDEX_NAME:"
	pastMinute     = ":expirations:1700000040000"

	liveID    = "11111111-1111-4111-8111-111111111111"
	deadID    = "22222222-2222-4222-8222-222222222222"
	partialID = "33333333-3333-4333-8333-333333333333"
)

func java(text string) string {
	return "\xac\xed\x00\x05t\x00" + string([]byte{byte(len(text))}) + text
}

func (r repository) saveSession(id string) {
	r.do("hset", ":sessions:"+id, "creationTime", 1, "lastAccessedTime", 1, "maxInactiveInterval", 1800, "sessionAttr:cart", "x")
	r.do("expire", ":sessions:"+id, 2100)
}

// indexSession writes what the servlet and the reactive repository keep beside a session, with both kinds of expiration store.
func (r repository) indexSession(id string, serialize func(string) string) {
	r.do("set", ":sessions:expires:"+id, "")
	r.do("sadd", principalIndex+"a:b", serialize(id))
	r.do("sadd", pastMinute, serialize("expires:"+id))
	r.do("zadd", ":sessions:expirations", 1700000000000, serialize(id))
	r.do("sadd", reactiveIndex+"alice", serialize(id))
	r.do("sadd", ":sessions:"+id+":idx", serialize(r.keyspace+reactiveIndex+"alice"))
}

func TestSpringSessionsLeaksAreFoundAndOnlyTheDeadAreRemoved(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		for name, serialize := range map[string]func(string) string{
			"java": java, "json": strconv.Quote, "plain": func(text string) string { return text },
		} {
			r := newRepository(t, s).within(":my*app")
			r.saveSession(liveID)
			r.indexSession(liveID, serialize)
			r.do("persist", ":sessions:"+liveID)
			sound := r.contents()
			r.indexSession(deadID, serialize)
			r.indexSession(partialID, serialize)
			r.do("hset", ":sessions:"+partialID, "lastAccessedTime", 2, "sessionAttr:cart", "y")
			leaky := r.contents()

			report := r.audit(false)
			assert.Equal(t, counts{
				spring.DeadPrincipalMember: 2, spring.DeadExpiration: 2, spring.OrphanSessionKey: 2,
				spring.PartialSession: 1, spring.SessionNoTTL: 3,
			}, found(report), name)
			assert.True(t, report.SpringSession, name)
			assert.Equal(t, 1, report.Sessions, name)
			assert.Zero(t, report.Unrecognised, name)
			assert.Empty(t, report.Problems, name)
			assert.Equal(t, leaky, r.contents(), name)

			assert.Equal(t, 2, r.audit(true).Left(), name)
			assert.Equal(t, sound, r.contents(), name)
			assert.Equal(t, []string{serialize(liveID)}, s.Client.ZRange(t.Context(), r.keyspace+":sessions:expirations", 0, -1).Val(), name)
		}
	})
}

func TestWhatSpringSessionMayStillNeedIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.saveSession(liveID)
	r.saveSession("é")
	soon := time.Now().Add(time.Hour).Truncate(time.Minute).UnixMilli()
	r.do("zadd", ":sessions:expirations", soon, java(deadID))
	r.do("sadd", fmt.Sprint(":expirations:", soon), java("expires:"+deadID))
	r.do("sadd", pastMinute, java("expires:"+deadID))
	r.do("expire", pastMinute, 3600)
	r.do("set", ":sessions:expires:"+deadID, "", "ex", 3600)
	r.do("set", ":sessions:expires:setting", "on")
	r.do("hset", ":sessions:stats", "logins", 7)
	r.do("sadd", principalIndex+"alice", "\x03\x01"+liveID, "ZW5jcnlwdGVk", `"\u00e9"`, java(liveID)+"\x00")
	before := r.contents()

	report := r.fixMany()
	assert.Empty(t, found(report))
	require.Len(t, report.Problems, 1)
	assert.Contains(t, report.Problems[0], "not checked (4)")
	assert.Equal(t, before, r.contents())
}

func TestARepositoryAndSpringSessionMayShareAName(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	r.saveSession(liveID)
	r.do("sadd", principalIndex+"alice", java(liveID))
	sound := r.contents()
	r.do("sadd", "", "2")
	r.do("sadd", principalIndex+"alice", java(deadID))

	options := r.options(true)
	options.Indexes = []string{"index"} // a mistake, which must not make the principal index the repository's
	report, err := spring.Audit(t.Context(), r.conn, options)
	require.NoError(t, err)
	assert.Equal(t, counts{spring.DeadID: 1, spring.DeadPrincipalMember: 1}, found(report))
	assert.Zero(t, report.Unrecognised)
	assert.Equal(t, sound, r.contents())
}
