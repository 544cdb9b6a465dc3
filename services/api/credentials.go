package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/auth"
)

func unauthorized(detail string) *Problem {
	return problem(http.StatusUnauthorized, "unauthorized", detail)
}

var (
	noKey     = unauthorized("send a valid API key or JWT as Authorization: Bearer <key>")
	withdrawn = unauthorized(auth.ErrWithdrawn.Error())
	// One answer serves for four reasons, so that a stranger cannot find out what the keys file lists.
	unknownJWT = unauthorized("the JWT's issuer, audience, subject or signature is not accepted; the API's log says which")
)

var credentialProblems = map[auth.Reason]*Problem{
	auth.Missing: noKey, auth.UnknownKey: noKey, auth.RemovedKey: noKey,
	auth.WrongIssuer: unknownJWT, auth.WrongAudience: unknownJWT, auth.WrongSubject: unknownJWT, auth.BadSignature: unknownJWT,

	auth.Malformed:         unauthorized("this is neither a valid API key nor a JWT of at most 16 KiB with an expiry and a public-key signature"),
	auth.Expired:           unauthorized("the JWT has expired"),
	auth.NotYetValid:       unauthorized("the JWT is not valid yet"),
	auth.IssuerUnavailable: problem(http.StatusServiceUnavailable, "store_unavailable", "this replica has not been able to fetch the keys of the JWT's issuer"),
}

// authenticate returns the verdict on a request's credentials.
func (e *endpoint) authenticate(r *http.Request) auth.Verdict {
	if e.anyone != nil {
		return auth.Verdict{Caller: e.anyone, Name: e.anyone.Name}
	}
	return e.keys.Authenticate(r.Header.Get("Authorization"), e.scopes...)
}

// refuseCaller answers a request whose credentials were refused.
func (e *endpoint) refuseCaller(w http.ResponseWriter, r *http.Request, verdict auth.Verdict) reply {
	e.refusalLog.Do(func() {
		e.log.Info("refusing a caller", "reason", verdict.Reason, "caller", verdict.Name, "operation", e.operation, "remote", r.RemoteAddr)
	})
	if verdict.Reason == auth.LacksScope {
		return e.refuse(w, r, problem(http.StatusForbidden, "forbidden", "the API key lacks the scope "+strings.Join(e.scopes, " or ")))
	}
	return e.refuse(w, r, credentialProblems[verdict.Reason])
}

// isWithdrawn reports whether the caller of a stream or a pull has lost its right to it meanwhile.
func isWithdrawn(ctx context.Context) bool { return errors.Is(context.Cause(ctx), auth.ErrWithdrawn) }
