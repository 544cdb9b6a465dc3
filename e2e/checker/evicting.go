package checker

import (
	"net/http"
	"slices"
)

// stepEvicting is step for a Redis that may evict any key with a time to live.
//
// A record may go at any moment, so any session may end early. An index may go,
// so the limit, lists and revoke-all may overlook a session. The rest holds: a
// session that answers is whole and current, one that was logged out, replaced
// or seen to be gone stays gone, and a lock refuses logins. A marker may go too,
// so the load must repeat nothing.
func (u user) stepEvicting(in Input, out Output) (user, bool) {
	switch {
	case in.Kind == Create || in.Kind == Import:
		return u.createEvicting(in, out)
	case in.Kind == List:
		_, all := u.apply(in, "")
		return u, !slices.ContainsFunc(out.Listed, func(v View) bool { return !slices.Contains(all.Listed, v) })
	case in.Kind.endsAll():
		u.locked = u.locked || in.Kind == Lock
		return u, out.Unknown() || out.Status == http.StatusOK && out.Revoked <= len(u.sessions)
	case out.Status == http.StatusNotFound:
		return u.without(u.find(in.Token)), true
	default:
		return u.step(in, out)
	}
}

func (u user) createEvicting(in Input, out Output) (user, bool) {
	if out.Status == http.StatusConflict {
		return u, in.Reject && len(u.sessions) >= Limit
	}
	if out.Status == http.StatusNotFound {
		return u.without(u.find(in.Token)), in.RequireReplaced
	}
	// The create sees only the session that it replaces, if that is still there.
	visible := user{locked: u.locked}
	if i := u.find(in.Token); i >= 0 && !u.locked {
		if out.Carried || out.Unknown() {
			visible.sessions = u.sessions[i : i+1]
		}
		u = u.without(i)
	}
	next, ok := visible.step(in, out)
	u.sessions = slices.Concat(u.sessions, next.sessions)
	u.markers = slices.Concat(u.markers, next.markers)
	return u, ok
}
