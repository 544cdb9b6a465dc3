package store

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// anyPatch draws keys and values that look like the framing, or like each other.
func anyPatch(t *rapid.T) map[string]json.RawMessage {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "ab", "null", "\x1e", "\x1f", `"`, `\`, "%s", "é", "<"}), rapid.String())
	value := rapid.OneOf(
		rapid.SampledFrom([]string{"null", "null", "[]", "{}", "[null]", `{"a":null}`, "true", "9007199254740993", "1.50", "-0", "1e400", `"\u001e"`}),
		rapid.Map(text, func(s string) string { quoted, _ := json.Marshal(s); return string(quoted) }))
	return rapid.MapOfN(text, rapid.Map(value, func(s string) json.RawMessage { return []byte(s) }), 0, 6).Draw(t, "patch")
}

func TestAttributesMergeAsJSONMeansThem(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), openShared(t)
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]json.RawMessage{}
		next := func() session.Attributes {
			patch := anyPatch(t)
			maps.Copy(want, patch)
			maps.DeleteFunc(want, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			text, err := json.MarshalIndent(patch, "", " ")
			require.NoError(t, err)
			return attributes(t, string(text))
		}
		created, err := s.Create(ctx, actor, Login{Policy: session.DefaultPolicy("default"), Attributes: next()})
		require.NoError(t, err)
		for range 3 {
			patched, err := s.Patch(ctx, actor, created.Token, Change{Attributes: next()})
			require.NoError(t, err)
			var got struct{ Attributes map[string]json.RawMessage }
			shown, err := wire.Marshal(wire.SessionOf(patched))
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(shown, &got))
			require.Equal(t, want, got.Attributes)
		}
	})
}

func TestGoAndLuaAgreeOnTheSizeOfAttributes(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	for size, want := range map[int]error{session.MaxAttributeBytes: nil, session.MaxAttributeBytes + 1: session.ErrAttributeBytes} {
		object := attributes(t, `{"a":1,"b":"`+strings.Repeat("x", size-len(`{"a":1,"b":""}`))+`"}`)
		_, err := s.Patch(t.Context(), actor, login(t, s, "alice").Token, Change{Attributes: object})
		assert.Equal(t, want, err, "Lua, at %d bytes", size)
		assert.Equal(t, want, object.Validate(), "Go, at %d bytes", size)
	}
}
