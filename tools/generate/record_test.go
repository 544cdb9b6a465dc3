package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// These tests run the functions of lua/lib by themselves, which takes the linker.

var anyID = session.NewID(0, 1)

// anyBytes is up to most arbitrary bytes, and often exactly that many.
func anyBytes(most int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		text := string(rapid.SliceOfN(rapid.Byte(), 0, min(most, 40)).Draw(t, "bytes"))
		if rapid.Bool().Draw(t, "longest") {
			text += strings.Repeat("\xff", most-len(text))
		}
		return text
	})
}

var anyAgent = rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("\U0010ffff", 8192)),
	rapid.Just("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"))

var anyOrigin = rapid.Custom(func(t *rapid.T) session.Origin {
	list := rapid.SampledFrom([][]string{nil, {"pwd"}, {"pwd", "\x04otp"}})
	origin := session.Origin{
		Application: anyBytes(64).Draw(t, "application"), Namespace: anyBytes(4*255).Draw(t, "namespace"), FinalPrefixes: list.Draw(t, "final"),
		UnknownFields: rapid.SampledFrom([]string{"", "\xc8\x00\x02hi", "\xc8\x00\x00\xc9\x00\x01\x01"}).Draw(t, "unknown"),
	}
	origin.AuthenticatedAt, origin.AuthMethods = session.Time(rapid.Int64Range(1, 1<<48-1).Draw(t, "authenticated")), list.Draw(t, "methods")
	origin.Upstream = session.Upstream{Issuer: anyBytes(4096).Draw(t, "issuer"), Subject: anyBytes(4096).Draw(t, "subject"), SID: anyBytes(4096).Draw(t, "sid")}
	return origin
})

// withLibraries links the real libraries into a test's script. The clock is its first argument, and every setting is zero.
func withLibraries(t *testing.T, body string) string {
	t.Helper()
	source := linked(t, body)
	noSettings := fmt.Sprintf(`string.rep("\0", %d)`, len(new(format.Settings).Pack()))
	return strings.NewReplacer(`redis.call("TIME")`, "{ 0, ARGV[1] * 1000 }", ", ARGV[1])", ", "+noSettings+")").Replace(source)
}

func TestGoAndLuaAgreeOnARecordAndItsDeadline(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Shared(t, redistest.Standalone).Client
	script := withLibraries(t, `
		local raw = ARGV[2] .. struct.pack(layout.CREATED_AND_SEEN, ARGV[3], 0) .. ARGV[6]
		raw = record.with_flags(raw, ARGV[7], 0)
		local numbers = record.numbers_after(raw, tonumber(ARGV[4]), 1)
		raw = record.with_secrets(numbers .. string.sub(raw, #numbers + 1), ARGV[5])
		local start = string.sub(raw, 1, layout.LAST_POLICY_OFFSET + 1)
		return { raw, (record.deadline(start)), record.policy(start), fields.attributes(raw), fields.all(raw), record.user_and_secrets(raw) }`)

	rapid.Check(t, func(t *rapid.T) {
		instant, seconds := rapid.Int64Range(0, 1<<48-1), rapid.IntRange(1, session.MaxTimeoutSeconds)
		policy := session.Policy{
			Name: anyBytes(session.MaxNameLength).Draw(t, "policy"), IdleTimeoutSeconds: seconds.Draw(t, "idle"), AbsoluteTimeoutSeconds: seconds.Draw(t, "absolute"),
		}
		flags := rapid.Int64Range(0, format.Linked-1).Draw(t, "flags")
		policy.RevokeOnTokenReuse, policy.LogActivity = flags&1 != 0, flags&2 != 0
		want := format.Record{
			Flags: flags, Secrets: anyBytes(format.SaltAt+format.SaltBytes).Draw(t, "secrets"),
			Session: session.Session{
				ID: anyID, Policy: policy.Name, Realm: rapid.SampledFrom([]string{session.DefaultRealm, "shop"}).Draw(t, "realm"), Version: 2, IdleTimeoutSeconds: policy.IdleTimeoutSeconds,
				CreatedAt: session.Time(instant.Draw(t, "created")), LastSeenAt: session.Time(instant.Draw(t, "seen")),
				// The limits count characters, of up to four bytes each.
				Client:     session.Client{IP: anyBytes(4*255).Draw(t, "ip"), UserAgent: anyAgent.Draw(t, "agent")},
				Attributes: session.Attributes(anyBytes(session.MaxAttributeBytes).Draw(t, "attributes")),
				UserID:     strings.ReplaceAll(anyBytes(256).Draw(t, "user"), format.RealmEnd, ""),
				Private:    flags&format.Private != 0, Unpresented: flags&format.Unpresented != 0, Spare: flags&format.Spare != 0,
				Origin: anyOrigin.Draw(t, "origin"),
			},
		}
		if want.Upstream.Issuer != "" {
			want.Flags |= format.Linked
		}
		user := format.InRealm(want.Realm, want.UserID)
		want.AbsoluteExpiresAt = want.CreatedAt + session.Time(1000*policy.AbsoluteTimeoutSeconds)

		template := format.NewTemplate(&want.Session, policy, "hash")
		values, err := client.Eval(ctx, script, []string{"log"}, 0, template.Flags,
			int64(want.CreatedAt), int64(want.LastSeenAt), want.Secrets, template.Rest, flags&(format.Unpresented|format.Spare)).Slice()
		require.NoError(t, err)
		want.ExpiresAt = session.Time(values[1].(int64))
		got, err := format.DecodeRecord(anyID, values[0].(string))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, []any{want.Policy, string(want.Attributes), format.EncodeFields(want.Origin), user, want.Secrets}, values[2:])
	})
}

func TestGoAndLuaAgreeOnWhichTokenAHashBelongsTo(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Shared(t, redistest.Standalone).Client
	rotate := withLibraries(t, `return tokens.rotate(ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5]))`)
	match := withLibraries(t, `
		local secrets = ARGV[4] == "1" and tokens.without_spent_salt(ARGV[2]) or ARGV[2]
		return { secrets, tokens.match(secrets, ARGV[3]) or "" }`)
	hash := rapid.Map(rapid.SampledFrom([]string{"a", "b", "c"}), func(letter string) string { return strings.Repeat(letter, 32) })
	seen := map[format.TokenMatch]bool{}

	rapid.Check(t, func(t *rapid.T) {
		secrets, shown, now := hash.Draw(t, "first"), hash.Draw(t, "shown"), rapid.Int64Range(1000, 1004).Draw(t, "now")
		for range rapid.IntRange(0, 2).Draw(t, "rotations") {
			secrets = client.Eval(ctx, rotate, []string{"log"}, 1000, secrets, hash.Draw(t, "next"), "a salt of 16 bytes"[:16], rapid.IntRange(0, 4).Draw(t, "grace")).Val().(string)
		}
		values, err := client.Eval(ctx, match, []string{"log"}, now, secrets, shown, rapid.Bool().Draw(t, "saved")).StringSlice()
		require.NoError(t, err)
		got := (&format.Record{Secrets: values[0]}).Match(shown, session.Time(now))
		assert.Equal(t, values[1], string(got))
		seen[got] = true
	})
	assert.Len(t, seen, 4, "every outcome came up")
}
