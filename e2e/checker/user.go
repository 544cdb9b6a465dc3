package checker

import (
	"net/http"
	"slices"
	"time"
)

// held is a live session in the model.
type held struct {
	View
	current  string // empty while no client has seen it
	previous string
	grace    bool // previous still works

	standing   standing
	firstClick int       // of a second click's session: the label of the first's
	since      time.Time // of a browser's session: when its login was first sent
}

// user is the sequential model: what one user's operations answer when they run one at a time.
type user struct {
	sessions []held // oldest first
	locked   bool
	markers  []marker
	replaced []replacement
	clicks   []click
}

func (u user) equal(other user) bool {
	return u.locked == other.locked && slices.Equal(u.sessions, other.sessions) && slices.Equal(u.markers, other.markers) &&
		slices.Equal(u.replaced, other.replaced) && slices.Equal(u.liveClicks(), other.liveClicks())
}

// find returns the index of the session that token opens, or -1.
func (u user) find(token string) int {
	return slices.IndexFunc(u.sessions, func(s held) bool {
		return token != "" && (token == s.current || token == s.previous && s.grace)
	})
}

// labelled returns the index of the session with that label, or -1.
func (u user) labelled(label int) int {
	return slices.IndexFunc(u.sessions, func(s held) bool { return s.Label == label })
}

func (u user) without(i int) user {
	if i >= 0 {
		u.sessions = slices.Delete(slices.Clone(u.sessions), i, i+1)
	}
	return u
}

func (u user) with(i int, s held) user {
	u.sessions = slices.Clone(u.sessions)
	u.sessions[i] = s
	return u
}

// listed returns the sessions that lists show and the limit counts, oldest first.
func (u user) listed() []held {
	return slices.DeleteFunc(slices.Clone(u.sessions), func(s held) bool { return s.standing == spare })
}

// makeRoom evicts the oldest session of a user who is at the limit, unless the policy rejects.
func (u user) makeRoom(rejects bool) (next user, fits bool) {
	listed := u.listed()
	if len(listed) < Limit {
		return u, true
	}
	return u.without(slices.Index(u.sessions, listed[0])), !rejects
}

// apply returns the next state and the right answer. The model cannot foresee a
// new token, so it takes that from the real answer.
func (u user) apply(in Input, issued string) (user, Output) {
	switch in.Kind {
	case Create, Import:
		if in.repeatable() {
			return u.createOnce(in, issued)
		}
		return u.create(in, issued)
	case Read, Save, Login, inherit, endRenewed, Renew, BrowserLogout:
		return u.browse(in, issued)
	case SeeVisitor:
		return u, Output{Status: http.StatusNotFound}
	case Logout:
		i := slices.IndexFunc(u.sessions, func(s held) bool { return in.Token == s.current || in.Token == s.previous })
		return u.without(i), Output{Status: http.StatusNoContent}
	case abandon:
		return u.without(u.labelled(in.Label)), Output{}
	case List:
		out := Output{Status: http.StatusOK}
		for _, s := range slices.Backward(u.listed()) {
			out.Listed = append(out.Listed, s.View)
		}
		return u, out
	case RevokeAll, Lock, Erase:
		out := Output{Status: http.StatusOK, Revoked: len(u.sessions)}
		u.sessions, u.locked = nil, u.locked || in.Kind == Lock
		if in.Kind == Erase {
			u = u.withoutReplacedData()
		}
		return u, out
	case seeLock:
		if u.locked {
			return u, Output{Status: http.StatusOK}
		}
		return u, Output{Status: http.StatusNotFound}
	case Unlock:
		u.locked = false
		return u, Output{Status: http.StatusNoContent}
	default:
		return u.use(in, issued)
	}
}

func (u user) create(in Input, issued string) (user, Output) {
	if u.locked {
		return u, Output{Status: http.StatusForbidden}
	}
	created := held{View: View{Label: in.Label, Version: 1}, current: issued}
	replaced := u.find(in.Token)
	if replaced >= 0 {
		created.Fields, created.Cart = u.sessions[replaced].Fields, u.sessions[replaced].Cart
	} else if in.RequireReplaced {
		return u, Output{Status: http.StatusNotFound}
	}
	next, fits := u.without(replaced).makeRoom(in.Reject)
	if !fits {
		return u, Output{Status: http.StatusConflict}
	}
	next.sessions = append(slices.Clip(next.sessions), created)
	return next, Output{Status: http.StatusCreated, Token: issued, Session: created.View, Carried: replaced >= 0}
}

// use applies the operations that need a working token.
func (u user) use(in Input, issued string) (user, Output) {
	i := u.find(in.Token)
	if i < 0 {
		return u, Output{Status: http.StatusNotFound}
	}
	s := u.sessions[i]
	switch {
	case in.Kind == Patch && in.IfVersion != 0 && in.IfVersion != s.Version:
		return u, Output{Status: http.StatusPreconditionFailed}
	case in.Kind == Patch:
		s.Version++
		s.Fields[in.Field] = in.Value
	case in.Kind == SetTimeout:
		s.Version++
		s.Cut = in.Cut
	case in.Kind == Rotate && in.Token == s.current:
		s.Version++
		s.current, s.previous, s.grace = issued, in.Token, in.Grace
	case in.Kind == Rotate && s.current == "":
		s.current = issued // the token of an earlier rotation, whose answer was lost
	case in.Kind != Rotate:
		return u, Output{Status: http.StatusOK, Session: s.View}
	}
	out := Output{Status: http.StatusOK, Session: s.View}
	if in.Kind == Rotate {
		out.Token = s.current
	}
	return u.with(i, s), out
}

// step reports whether out can be the answer to in, and returns the state after it.
func (u user) step(in Input, out Output) (user, bool) {
	var next user
	var want Output
	if in.Kind == finish {
		next, want = u.finish(in, out)
	} else {
		next, want = u.apply(in, out.Token)
	}
	if in.Browser && in.Kind.endsAll() { // spare sessions may have expired
		want.Revoked = min(max(out.Revoked, len(u.listed())), want.Revoked)
	}
	sameListed := func(a, b View) bool {
		if in.Browser { // a login that has had no answer may have its cart or not
			a.Cart, b.Cart = 0, 0
		}
		return a == b
	}
	return next, out.Unknown() || out.Status == want.Status && out.Ended == want.Ended && out.Late == want.Late && out.Token == want.Token &&
		out.Session == want.Session && out.Spare == want.Spare && out.Carried == want.Carried &&
		out.Revoked == want.Revoked && slices.EqualFunc(out.Listed, want.Listed, sameListed)
}
