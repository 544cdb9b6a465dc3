package spring_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// fixMany is a fix that the number of halves does not hold back, so that only the proof protects a hash.
func (r repository) fixMany() spring.Report {
	r.t.Helper()
	options := r.options(true)
	options.ManyHalves = true
	report, err := spring.Audit(r.t.Context(), r.conn, options)
	require.NoError(r.t, err)
	return report
}

func TestEntitiesThatAConverterWroteAreWhole(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, s *redistest.Server) {
		r := newRepository(t, s)
		r.save("typed", "alice")
		for i := range 50 {
			id := fmt.Sprint("converted-", i)
			r.save(id, "bob")
			r.do("hdel", ":"+id, "_class")
			r.do("hdel", ":"+id+":phantom", "_class")
		}
		before := r.contents()

		report := r.fixMany()
		assert.Empty(t, found(report))
		assert.Equal(t, 51, report.Entities)
		assert.Equal(t, before, r.contents())
	})
}

func TestAHashThatMayBeAliveIsKept(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fields []any
		also   func(r repository)
		want   counts
	}{
		"listed, without index or TTL": {[]any{"lastSeenAt", 1}, func(r repository) { r.do("sadd", "", "x") }, counts{spring.PossibleHalf: 1}},
		"listed, as raw bytes":         {[]any{"_raw", "b"}, func(r repository) { r.do("sadd", "", "x") }, counts{spring.NoTTL: 1}},
		"indexed":                      {[]any{"userId", "bob"}, func(r repository) { r.do("sadd", ":userId:bob", "x") }, counts{spring.PossibleHalf: 1}},
		"with a helper":                {[]any{"lastSeenAt", 1}, func(r repository) { r.do("sadd", ":x:idx", r.keyspace+":userId:bob") }, counts{spring.PossibleHalf: 1}},
		"with its id":                  {[]any{"id", "x"}, func(repository) {}, counts{spring.NoTTL: 1, spring.Unindexed: 1}},
		"with a type alias":            {[]any{"_class", "s", "lastSeenAt", 1}, func(repository) {}, counts{spring.NoTTL: 1, spring.Unindexed: 1}},
		"shaped like a listed one": {[]any{"lastSeenAt", 1}, func(r repository) {
			r.do("hset", ":y", "lastSeenAt", 1)
			r.do("sadd", "", "y")
		}, counts{spring.PossibleHalf: 2}},
		"listed while it is watched": {[]any{"lastSeenAt", 1}, func(r repository) {
			r.before("ttl", ":x", func() { r.before("hkeys", ":x", func() { r.do("sadd", "", "x") }) })
		}, counts{}},
		"saved without _class just before the script": {[]any{"lastSeenAt", 1}, func(r repository) {
			r.before("eval", ":x", func() { r.do("hset", ":x", "userId", "bob") })
		}, counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepository(t, redistest.Shared(t, redistest.Standalone))
			r.save("typed", "alice")
			r.do("hset", ":x", c.fields...)
			c.also(r)

			assert.Equal(t, c.want, found(r.fixMany()))
			assert.Contains(t, r.contents(), ":x")
		})
	}
}

func TestAHalfIsProvedWithoutClassFieldsAndDespiteItsPhantom(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	r.do("hdel", ":1", "_class")
	r.do("del", ":1:phantom")
	r.do("hset", ":half:phantom", "lastSeenAt", 2)
	r.do("hset", ":other:half", "lastSeenAt", 2)
	sound := r.contents()
	r.do("hset", ":half", "lastSeenAt", 2)

	assert.Equal(t, counts{spring.HalfEntity: 1}, found(r.audit(true)))
	assert.Equal(t, sound, r.contents())
}

func TestAMajorityOfHalvesIsDeletedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	r := newRepository(t, redistest.Shared(t, redistest.Standalone))
	r.save("1", "alice")
	sound := r.contents()
	r.do("hset", ":a", "lastSeenAt", 2)
	r.do("hset", ":b", "lastSeenAt", 2)
	before := r.contents()

	report := r.audit(true)
	assert.Equal(t, 2, report.Left())
	require.Len(t, report.Problems, 1)
	assert.Contains(t, report.Problems[0], "(2 of 3)")
	assert.Equal(t, before, r.contents())

	assert.Zero(t, r.fixMany().Left())
	assert.Equal(t, sound, r.contents())
}
