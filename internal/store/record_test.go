package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const anyID = session.ID("3kTq9ZbX0mWc7R")

func FuzzDecodeRecord(f *testing.F) {
	for _, key := range slices.Concat(readFixture(f, format.FirstVersion).Keys, readFixture(f, format.Version).Keys) {
		if strings.Contains(key.Name, "}:"+format.RecordKey) {
			raw := string(key.Values[0])
			f.Add(raw)
			for cut := 0; cut < len(raw); cut += 11 {
				f.Add(raw[:cut])
			}
		}
	}
	f.Add("\x01" + strings.Repeat("\xff", 40))
	f.Fuzz(func(t *testing.T, raw string) {
		r, err := format.DecodeRecord(anyID, raw)
		if err != nil {
			require.ErrorIs(t, err, session.ErrUnavailable, "a damaged record is never a verdict")
			return
		}
		assert.Contains(t, raw, r.UserID+r.Secrets+r.Client.IP)
		assert.True(t, strings.HasSuffix(raw, string(r.Attributes)))
		assert.LessOrEqual(t, r.ExpiresAt, r.AbsoluteExpiresAt)
		assert.Equal(t, format.NoToken, r.Match(format.HashOf(session.NewToken(anyID)), 0))
		assert.NotPanics(t, func() { _, _ = wire.Marshal(wire.SessionOf(&r.Session)) }) // damaged attributes are an error
	})
}
