package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Change is what a patch does to a session.
type Change struct {
	Attributes         session.Attributes
	IdleTimeoutSeconds int     // zero leaves it
	Versions           []int64 // unless nil, the session's version must be among them
	// Browser cuts an idle timeout that is too long, which would else be an error, and lets the absolute deadline move.
	Browser bool
	// LifetimeSeconds, unless zero, moves the absolute deadline of a browser's session to this long from now.
	LifetimeSeconds int
	Passive         bool // it does not slide the session
	Privacy         session.Privacy
	// IdempotencyKey, if set, makes a repeat within format.SavedTime change nothing.
	IdempotencyKey string
	// SameRequest says that the token comes from an earlier step of the request, so no browser is presenting it.
	SameRequest bool
}

// Patch changes a session and slides it.
func (s *Store) Patch(ctx context.Context, caller session.Caller, token session.Token, change Change) (*session.Session, error) {
	presented := token
	return s.byToken(ctx, caller, token, func(token session.Token) (*session.Session, error) {
		patched, err := s.patch(ctx, caller, token.ID(), &presented, change)
		if err != nil || change.SameRequest {
			return patched, err
		}
		return s.present(ctx, caller, patched, token)
	})
}

// PatchByID is Patch without a token, and does not slide.
func (s *Store) PatchByID(ctx context.Context, caller session.Caller, id session.ID, change Change) (*session.Session, error) {
	return s.patch(ctx, caller, id, nil, change)
}

// patch takes the token as it was presented, if there is one. Merging costs Redis much more than it costs Go,
// so patch reads the session and tries swapRecord first. Whatever that cannot do is left to lua/patch.lua.
func (s *Store) patch(ctx context.Context, caller session.Caller, id session.ID, token *session.Token, change Change) (*session.Session, error) {
	hash := ""
	if token != nil {
		hash = format.HashOf(*token)
	}
	if change.Browser {
		patched, err := s.swapRecent(ctx, caller, id, token, hash, change)
		if !errors.Is(err, script.ErrStale) {
			return patched, err
		}
	}
	r, err := s.readLive(ctx, caller, id, hash)
	if err != nil {
		return nil, err
	}
	granted, err := s.prepareTimeouts(ctx, r, token, change)
	if err != nil {
		return nil, err
	}
	patched, err := s.swapRecord(ctx, caller, r, change, granted)
	if !errors.Is(err, script.ErrStale) {
		return patched, err
	}
	return s.patchInRedis(ctx, caller, r, change, granted)
}

// swapRecent is swapRecord on what the page's own read has left in the cache.
func (s *Store) swapRecent(ctx context.Context, caller session.Caller, id session.ID, token *session.Token, hash string, change Change) (*session.Session, error) {
	r := s.takeRecent(caller, id, hash)
	if r == nil || r.IsLinked() { // prepareTimeouts must not link a session again that has ended since
		return nil, script.ErrStale
	}
	granted, err := s.prepareTimeouts(ctx, r, token, change)
	if err != nil {
		return nil, err
	}
	return s.swapRecord(ctx, caller, r, change, granted)
}

// swapRecord merges a patch here, and stores the result if the record is still as it was read.
// It returns script.ErrStale, having changed nothing, if the patch needs lua/patch.lua.
func (s *Store) swapRecord(ctx context.Context, caller session.Caller, r *reading, change Change, granted timeouts) (*session.Session, error) {
	patched := r.Record
	patched.Version++
	patched.Attributes = r.Attributes.Merged(change.Attributes)
	patched.IdleTimeoutSeconds = cmp.Or(granted.idle, r.IdleTimeoutSeconds)
	patched.AbsoluteExpiresAt = granted.absoluteDeadline(r)
	if r.hash != "" && !change.Passive {
		patched.LastSeenAt = max(r.LastSeenAt, r.at)
	}
	patched.SetSeen(patched.LastSeenAt)

	endsSooner := patched.IdleTimeoutSeconds < r.IdleTimeoutSeconds || patched.AbsoluteExpiresAt < r.AbsoluteExpiresAt
	isRefused := patched.Attributes.Validate() != nil || change.Versions != nil && !slices.Contains(change.Versions, r.Version)
	if change.Attributes == "" || endsSooner || isRefused || r.HasSalt() || change.changesPrivacyOf(&r.Session) {
		return nil, script.ErrStale
	}

	inputs := script.SwapRecordInputs{
		ID: r.ID, User: format.InRealm(r.Realm, r.UserID), IndexKey: s.indexKey(r), Read: r.raw,
		TimerUntil: patched.ExpiresAt - 1, RecordUntil: patched.ExpiresAt.Add(s.scripts.Linger),
	}
	inputs.Patched, inputs.Event = format.EncodePatch(r.raw[:len(r.raw)-len(r.Attributes)], &patched, change.Attributes)
	if marker := change.marker(r.ID); marker != "" {
		inputs.MarkerKey = s.In(s.SessionPartition(r.ID), marker)
	}
	if patched.AbsoluteExpiresAt > r.AbsoluteExpiresAt {
		inputs.IndexUntil = patched.AbsoluteExpiresAt.Add(s.scripts.Linger)
	}
	if err := s.scripts.SwapRecord(ctx, script.Call{Session: r.ID, Caller: caller}, inputs); err != nil {
		return nil, err
	}
	return &patched.Session, nil
}

// patchInRedis runs lua/patch.lua, which works on the session as it is by then.
func (s *Store) patchInRedis(ctx context.Context, caller session.Caller, r *reading, change Change, granted timeouts) (*session.Session, error) {
	inputs := script.PatchInputs{
		ID: r.ID, Hash: r.hash, Patch: string(change.Attributes), Passive: change.Passive, Marker: change.marker(r.ID),
		Idle: granted.idle, Absolute: granted.absolute,
		Private: change.Privacy.Private, FinalPrefix: change.Privacy.FinalPrefix,
	}
	if change.Versions != nil {
		inputs.Versions = ","
	}
	for _, version := range change.Versions {
		inputs.Versions += strconv.FormatInt(version, 10) + ","
	}
	reply, err := s.scripts.Patch(ctx, script.Call{Session: r.ID, Caller: caller}, inputs)
	return decode(r.ID, reply.Record, err)
}

func (c *Change) marker(id session.ID) string {
	if c.IdempotencyKey == "" {
		return ""
	}
	return format.SavedKey + format.Digest(string(id)+c.IdempotencyKey)
}

func (c *Change) changesPrivacyOf(found *session.Session) bool {
	addsPrefix := c.Privacy.FinalPrefix != "" && !slices.Contains(found.FinalPrefixes, c.Privacy.FinalPrefix)
	return c.Privacy.Private && (!found.Private || addsPrefix)
}
