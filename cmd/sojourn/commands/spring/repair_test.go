package spring_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// finishSave is the HMSET and EXPIRE that follow a save's DEL. Spring adds no id that it did not think new.
func (r repository) finishSave(id, user string) {
	r.do("hset", ":"+id, "_class", "com.example.Session", "id", id, "userId", user, "lastSeenAt", 1, "attributes.[a]", "b")
	r.do("expire", ":"+id, 3600)
}

func TestAnEntityInMidSaveIsNoFinding(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.leak("1", "alice")
		options := r.options(false)
		options.Progress = func(pass string, _ int, _ spring.Report) {
			if pass == "confirming" {
				r.finishSave("1", "alice")
			}
		}
		report, err := spring.Audit(t.Context(), r.conn, options)
		require.NoError(t, err)
		assert.Empty(t, found(report))
	})
}

func TestAnEntityThatReturnsGetsItsMembersBack(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("1", "alice")
		sound := r.contents()
		r.do("del", ":1")
		r.before("srem", "", func() { r.finishSave("1", "alice") })

		report := r.audit(true)
		assert.Equal(t, sound, r.contents())
		assert.Equal(t, 2, report.Restored)
		assert.Empty(t, found(report))
		assert.Zero(t, report.Left())
	})
}

func TestAnEntityThatReturnsGetsItsHelperBack(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("1", "alice")
		sound := r.contents()
		r.do("del", ":1")
		r.before("srem", ":1:idx", func() { r.save("1", "alice") })

		assert.Equal(t, 1, r.audit(true).Restored)
		assert.Equal(t, sound, r.contents())
	})
}

func TestAnIDThatReturnsForAnotherUserStaysOutOfTheOldIndex(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.leak("1", "alice")
		r.before("srem", "", func() { r.save("1", "bob") })

		r.audit(true)
		contents := r.contents()
		assert.Equal(t, []string{"1"}, contents[""])
		assert.Equal(t, []string{"1"}, contents[":userId:bob"])
		assert.NotContains(t, contents, ":userId:alice")
	})
}

func TestAHalfEntityThatASaveMakesWholeIsKept(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("1", "alice")
		r.do("hset", ":half", "lastSeenAt", 2)
		r.before("eval", ":half", func() { r.finishSave("half", "alice") })

		assert.Empty(t, found(r.audit(true)))
		contents := r.contents()
		assert.Equal(t, contents[":1"], contents[":half"])
	})
}

func TestAnInterruptedRepairStillPutsMembersBack(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	sound := r.contents()
	r.do("del", ":1")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options := r.options(true)
	options.Progress = func(pass string, _ int, _ spring.Report) {
		if pass == "watching repairs" {
			interrupt()
			r.finishSave("1", "alice")
		}
	}

	_, err := spring.Audit(ctx, r.conn, options)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, sound, r.contents())
}

func TestARepairRunsWhenRedisIsFull(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{})
	r := newRepository(t, s)
	r.save("live", "alice")
	r.leak("dead", "alice")
	r.do("hset", ":half", "lastSeenAt", 2)
	require.NoError(t, s.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())

	report := r.audit(true)
	assert.Len(t, found(report), 4)
	assert.Zero(t, report.Left())
	assert.Empty(t, found(r.audit(false)))
}
