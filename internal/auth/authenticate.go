package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Principal is a caller whose credentials have been checked. Requests share it, so it must not be changed.
type Principal struct {
	session.Caller
	Scopes     []string
	Credential string // "jwt", or "key-2" for the second key of this name

	requests prometheus.Counter
}

// HasScope reports whether the caller has a scope.
func (p *Principal) HasScope(scope string) bool { return slices.Contains(p.Scopes, scope) }

// Reason says why credentials were refused. It is a label in the metrics.
type Reason string

// The reasons.
const (
	Missing           Reason = "missing"
	UnknownKey        Reason = "unknown_key"
	RemovedKey        Reason = "removed_key"
	Malformed         Reason = "malformed" // a JWT that is unsigned, oversized, without an expiry or damaged
	Expired           Reason = "expired"
	NotYetValid       Reason = "not_yet_valid"
	WrongIssuer       Reason = "issuer"
	WrongAudience     Reason = "audience"
	WrongSubject      Reason = "subject"
	BadSignature      Reason = "signature"
	LacksScope        Reason = "scope"
	IssuerUnavailable Reason = "issuer_unavailable" // no verdict: the issuer's keys have never been fetched
)

var reasons = []Reason{
	Missing, UnknownKey, RemovedKey, Malformed, Expired, NotYetValid,
	WrongIssuer, WrongAudience, WrongSubject, BadSignature, LacksScope, IssuerUnavailable,
}

// Verdict is the result of a check. Either Caller or Reason is set.
type Verdict struct {
	Caller *Principal
	Reason Reason
	// Name is the caller's. After a refusal it is that of the entry which the credentials once were or
	// claim to be, if there is one, and proves nothing.
	Name string

	expires time.Time // zero for a key
}

// Authenticate checks that an Authorization header proves a caller who has one of the scopes, and counts the result.
// For a key, or a JWT that has been verified before, it allocates nothing.
func (r *Ring) Authenticate(authorization string, scopes ...string) Verdict {
	verdict := r.check(r.callers.Load(), authorization, scopes...)
	if verdict.Caller != nil {
		verdict.Caller.requests.Inc()
	} else {
		r.metrics.failures.WithLabelValues(verdict.Name, string(verdict.Reason)).Inc()
	}
	return verdict
}

func (r *Ring) check(c *callers, authorization string, scopes ...string) Verdict {
	verdict := r.identify(c, authorization)
	if verdict.Caller != nil && !slices.ContainsFunc(scopes, verdict.Caller.HasScope) {
		return Verdict{Reason: LacksScope, Name: verdict.Name}
	}
	return verdict
}

func (r *Ring) identify(c *callers, authorization string) Verdict {
	scheme, secret, _ := strings.Cut(authorization, " ")
	secret = strings.TrimLeft(secret, " ")
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return Verdict{Reason: Missing}
	}
	var buffer [2048]byte // on the stack, so that hashing a usual key or JWT allocates nothing
	hash := sha256.Sum256(append(buffer[:0], secret...))
	if p := c.byKey[hash]; p != nil {
		return Verdict{Caller: p, Name: p.Name}
	}
	if known, ok := r.verified.Get(hash); ok && known.holds(c) {
		return known.verdict
	}
	if at := slices.IndexFunc(c.removed, func(gone removedKey) bool { return gone.key == hash }); at >= 0 {
		return Verdict{Reason: RemovedKey, Name: c.removed[at].name}
	}
	if strings.Count(secret, ".") != 2 {
		return Verdict{Reason: UnknownKey}
	}
	return r.verifyJWT(c, secret, hash)
}

// ErrWithdrawn is the cause with which a context from WhileAllowed ends.
var ErrWithdrawn = errors.New("the caller's credentials have expired or been withdrawn")

// WhileAllowed returns a context for a request that waits. It ends once Authenticate would refuse the request,
// or would put it in another realm.
func (r *Ring) WhileAllowed(ctx context.Context, authorization, scope, realm string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	r.watchCaller(ctx, cancel, authorization, scope, realm)
	return ctx, func() { cancel(nil) }
}

// watchCaller checks a caller now, and again whenever the verdict may have changed. It keeps no
// goroutine meanwhile, because thousands of requests may wait, and each would cost a stack.
func (r *Ring) watchCaller(ctx context.Context, cancel context.CancelCauseFunc, authorization, scope, realm string) {
	c := r.callers.Load()
	verdict := r.check(c, authorization, scope)
	if verdict.Caller == nil || verdict.Caller.Realm != realm {
		cancel(ErrWithdrawn)
		return
	}
	holdsFor := time.Hour
	if !verdict.expires.IsZero() { // a JWT also ends when its issuer withdraws the signing key
		holdsFor = min(time.Second, time.Until(verdict.expires))
	}
	holds, end := context.WithTimeout(c.inForce, holdsFor)
	forget := context.AfterFunc(ctx, end)
	context.AfterFunc(holds, func() {
		if forget() { // the request has not ended
			r.watchCaller(ctx, cancel, authorization, scope, realm)
		}
	})
}
