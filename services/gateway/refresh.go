package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// A refresh token may work only once, and a provider that sees it twice ends the user's session. So one process
// takes a lease in Redis, and redeems the token in a goroutine that outlives the request. Other requests wait for the result.
const (
	leaseTime = 45 * time.Second // longer than all the timeouts of one refresh together
	// refreshWait is how long requests wait for a slow provider. After that they go on with what is known.
	refreshWait  = 5 * time.Second
	pollInterval = 25 * time.Millisecond
	retryPause   = 5 * time.Second  // after a failed refresh, unless the refresh interval is shorter
	storeRetries = 10 * time.Minute // how long a result waits for Redis to come back
	// takeoverPause lets a holder whose lease has lapsed during an outage of Redis store its result first.
	takeoverPause = 5 * time.Second
)

func (g *Gateway) isDue(v visitor) bool {
	return v.signedIn && v.CheckedAt != 0 && now().Sub(v.CheckedAt) >= g.RefreshInterval
}

func (g *Gateway) isPastGrace(v visitor) bool {
	return g.isDue(v) && now().Sub(v.CheckedAt) >= g.RefreshInterval+g.ProviderGrace
}

// beginRefresh starts the refresh that is due, unless another request has. If it does start it, done closes at its end.
func (g *Gateway) beginRefresh(ctx context.Context, v visitor) (lease store.Lease, done chan struct{}, err error) {
	ctx = context.WithoutCancel(ctx)
	attempt := store.Attempt{
		Work: fmt.Sprint("refresh ", v.Session.ID, " ", v.CheckedAt), Holder: rand.Text(), Hold: leaseTime, Kept: leaseTime + storeRetries,
	}
	if lease, err = g.store.TakeLease(ctx, g.app.Caller, attempt); err != nil || !lease.Granted {
		return lease, nil, err
	}
	done = make(chan struct{})
	g.refreshes.Go(func() {
		defer close(done)
		if lease.Lapsed {
			time.Sleep(takeoverPause)
		}
		attempt.Hold = 0
		if err := g.refresh(ctx, v); err == nil {
			attempt.Kept = 0
		} else {
			g.warn("cannot refresh a session; it is served until --provider-grace has passed", "error", err)
			attempt.Failed, attempt.Hold = true, min(retryPause, g.RefreshInterval)
		}
		_, _ = g.store.TakeLease(ctx, g.app.Caller, attempt) // if this fails, the lease lapses
	})
	return lease, done, nil
}

// awaitRefresh returns the visitor as the refresh leaves it. If the provider fails or is slow, the visitor stays as it was for the grace time.
func (g *Gateway) awaitRefresh(ctx context.Context, v visitor) (visitor, error) {
	checkedAt := v.CheckedAt
	for isWaiting := true; isWaiting && v.signedIn && v.CheckedAt == checkedAt; {
		lease, done, err := g.beginRefresh(ctx, v)
		if err != nil {
			return visitor{}, err
		}
		wait := refreshWait - lease.Now.Sub(lease.FirstAt)
		switch {
		case lease.Granted && g.isPastGrace(v): // this attempt is the request's only chance
			wait = refreshWait
		case lease.Failed || wait <= 0:
			wait = 0
		case !lease.Granted:
			wait = pollInterval
		}
		isWaiting = !lease.Granted && wait > 0
		select {
		case <-done:
		case <-time.After(wait):
		case <-ctx.Done():
			return visitor{}, ctx.Err()
		}
		if v, err = g.readVisitor(ctx, v.Visit.Cookies, false); err != nil {
			return visitor{}, err
		}
	}
	if v.CheckedAt == checkedAt && g.isPastGrace(v) {
		return visitor{}, errProviderDown
	}
	return v, nil
}

// refresh runs under the lease. It reads the session again, because another holder may have finished since the visitor was read.
func (g *Gateway) refresh(ctx context.Context, v visitor) error {
	current, err := g.stillUnrefreshed(ctx, v)
	var old tokens
	if current == nil {
		return err
	} else if !g.openAttribute(current, tokensAttribute, &old) {
		return errors.New("no cookie secret opens its tokens")
	}
	patch, failure := g.askProvider(ctx, v, old)
	g.provider.count("refresh", failure)
	refused := errors.Is(failure, errRefused)
	if patch == "" && !refused {
		return failure
	}
	err = g.keepTrying(ctx, func() error {
		current, err := g.stillUnrefreshed(ctx, v)
		if current == nil {
			return err
		} else if refused {
			return g.store.RevokeRefused(ctx, g.app.Caller, current.ID)
		}
		// A patch cannot revive an ended session, and the version keeps it from overwriting a newer sign-in's tokens.
		_, err = g.store.PatchByID(ctx, g.app.Caller, current.ID, store.Change{Attributes: patch, Versions: []int64{current.Version}})
		return err
	})
	if refused {
		return err
	}
	return errors.Join(failure, err)
}

// stillUnrefreshed returns a visitor's session as it is now, or nil if it has ended or been refreshed.
func (g *Gateway) stillUnrefreshed(ctx context.Context, v visitor) (*session.Session, error) {
	current, err := g.store.Follow(ctx, g.app.Caller, v.Session.ID, false)
	var stored identity
	if err != nil || g.openAttribute(current, identityAttribute, &stored) && stored.CheckedAt != v.CheckedAt {
		return nil, session.KeepUnavailable(err)
	}
	return current, nil
}

// askProvider returns what to store. That includes a rotated refresh token even when there is an error.
func (g *Gateway) askProvider(ctx context.Context, v visitor, old tokens) (session.Attributes, error) {
	answer, err := g.provider.refresh(ctx, old.Refresh)
	if err != nil {
		return "", err
	}
	subject, kept := v.Session.UserID, tokens{Refresh: answer.RefreshToken, ID: old.ID}
	var idToken claims
	if raw := idTokenOf(answer); raw != "" {
		if idToken, err = g.provider.verifyIDToken(ctx, raw); err != nil {
			return g.sealedTokens(subject, kept), err
		} else if idToken.text("sub") != subject {
			return "", errRefused // the token is no longer this user's
		}
		kept.ID = raw
	}
	if idToken != nil || g.provider.discovered.UserInfoEndpoint() != "" {
		if v.Profile, err = g.provider.readProfile(ctx, answer, subject, idToken, idToken == nil || v.Profile.FromUserinfo); err != nil {
			return g.sealedTokens(subject, kept), err
		}
	}
	v.CheckedAt = now()
	patch := g.sealedTokens(subject, kept) + g.sealed(identityAttribute, subject, v.identity)
	if err := patch.Validate(); err != nil {
		return g.sealedTokens(subject, kept), fmt.Errorf("the user's groups do not fit into a session: %w", err)
	}
	return patch, nil
}

// keepTrying repeats a write for as long as its error may pass, or until the process stops.
func (g *Gateway) keepTrying(ctx context.Context, write func() error) error {
	ctx, cancel := context.WithTimeout(ctx, storeRetries)
	defer cancel()
	for {
		err := write()
		if errors.Is(err, session.ErrSessionNotFound) {
			return nil
		}
		select {
		case <-g.stopping:
			return err
		default:
		}
		mayPass := errors.Is(err, session.ErrUnavailable) || errors.Is(err, session.ErrRateLimited) || errors.Is(err, session.ErrVersionMismatch)
		if !mayPass || !pause.For(ctx, 4*pollInterval) {
			return err
		}
	}
}
