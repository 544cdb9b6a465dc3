package checker

import (
	"net/http"
	"slices"
)

// marker is the model's memory of a repeatable request. It outlasts the session.
type marker struct {
	label      int
	token      string // the first one; empty while no client has seen it
	carried    bool
	unfinished bool // the session has yet to get its visitor's cart
}

var sessionEnded = Output{Status: http.StatusConflict, Ended: true}

// marked returns the index of the marker with that label, or -1.
func (u user) marked(label int) int {
	return slices.IndexFunc(u.markers, func(m marker) bool { return m.label == label })
}

func (u user) mark(m marker) user {
	u.markers = sortedWith(u.markers, m, func(m marker) int { return m.label })
	return u
}

// sortedWith returns a copy of a list with one more item. The list is sorted so that states which
// differ only in the order of past operations are equal, which keeps Porcupine's search short.
func sortedWith[T any](list []T, item T, label func(T) int) []T {
	at, _ := slices.BinarySearchFunc(list, label(item), func(other T, target int) int { return label(other) - target })
	return slices.Insert(slices.Clip(list), at, item)
}

func (u user) withMarker(i int, m marker) user {
	u.markers = slices.Clone(u.markers)
	u.markers[i] = m
	return u
}

// createOnce applies an import or a login with a key. Of a login that replaces a visitor it is the
// first step, which settles only the status and the token.
func (u user) createOnce(in Input, issued string) (user, Output) {
	if in.Kind == Import {
		issued, in.Token = in.Token, ""
	}
	var out Output
	if i := u.marked(in.Label); i >= 0 {
		out = u.repeat(in.Kind, u.markers[i])
	} else if u, out = u.create(in, issued); out.Status == http.StatusCreated {
		u = u.mark(marker{label: in.Label, token: issued, carried: out.Carried, unfinished: in.Visitor != nil})
	}
	if in.Visitor != nil {
		out.Session, out.Carried = View{}, false
	}
	return u, out
}

// repeat gives the answer to a request that has made its session before.
func (u user) repeat(kind Kind, m marker) Output {
	switch i := u.labelled(m.label); {
	case i < 0, kind == Create && u.sessions[i].previous != "":
		return sessionEnded
	case kind == Import:
		return Output{Status: http.StatusOK, Token: m.token, Session: u.sessions[i].View}
	default:
		return Output{Status: http.StatusCreated, Token: m.token, Session: u.sessions[i].View, Spare: u.sessions[i].standing == spare, Carried: m.carried}
	}
}

// finish gives the session its visitor's cart, unless another attempt has.
func (u user) finish(in Input, out Output) (user, Output) {
	at, i := u.marked(in.Label), u.labelled(in.Label)
	switch {
	case at < 0:
		return u, Output{} // no answer is right before the first step
	case i < 0, out.Ended && u.sessions[i].previous != "":
		return u, sessionEnded
	}
	m, s := u.markers[at], u.sessions[i]
	if m.unfinished {
		m.unfinished, m.carried = false, !in.exposedToLoss || out.Carried || out.Unknown()
		if m.carried {
			s.Version++
			s.Cart = in.Label
		}
	}
	return u.with(i, s).withMarker(at, m), Output{Status: http.StatusCreated, Token: m.token, Session: s.View, Carried: m.carried}
}

// learn gives a token that a repeat returned to the session of an attempt whose answer was lost.
func (u user) learn(label int, token string) user {
	at, i := u.marked(label), u.labelled(label)
	if at < 0 || i < 0 || u.markers[at].token != "" {
		return u
	}
	m, s := u.markers[at], u.sessions[i]
	m.token, s.current = token, token
	return u.with(i, s).withMarker(at, m)
}
