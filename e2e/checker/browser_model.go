package checker

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// The lifetimes that docs/browser.md states.
const (
	lateTime  = 10 * time.Second // for which a replaced cookie is late, and a login with it is a second click
	spareTime = 50 * time.Second // for which a spare session waits for its token
)

// standing is how far a browser's login is with its double click.
type standing int

const (
	settled     standing = iota // listed and counted for good, as is every session of the other operations
	unpresented                 // its spare takes its place on being presented
	presented                   // it keeps its place, unless the API could not note the presentation
	spare                       // neither listed nor counted
)

// replacement is the model's memory of a session that a browser's login or renewal has ended.
type replacement struct {
	View
	token     string
	successor int // the label that a renewal gave it; zero after a login
	since     time.Time
}

// click is the model's memory of the first login with a cookie.
type click struct {
	cookie string
	label  int
	since  time.Time
}

// doubts are what a client cannot know of its own request. The model tries each combination.
type doubts struct {
	timedOut bool // whatever is old enough to have expired has expired
	unnoted  bool // the first click's presentation was not written, which a read does not wait for
	erased   bool // an erasure has removed what a login was about to carry over
}

// variants returns the request with each combination of doubts that can matter to it.
func (in Input) variants() []Input {
	all := []doubts{{}}
	switch in.Kind {
	case Read:
		all = append(all, doubts{timedOut: true}, doubts{unnoted: true})
	case Save, Login, inherit, Renew, BrowserLogout:
		all = append(all, doubts{timedOut: true})
	}
	if in.Kind == inherit && in.followsErasure {
		all = append(all, doubts{erased: true})
	}
	inputs := make([]Input, len(all))
	for i := range all {
		in.doubts = all[i]
		inputs[i] = in
	}
	return inputs
}

// outlived reports whether this variant comes after the end of something that began no earlier than since.
func (in Input) outlived(since time.Time, lifetime time.Duration) bool {
	return in.timedOut && in.latest.Sub(since) >= lifetime
}

// browse is apply for the browser's protocol.
func (u user) browse(in Input, issued string) (user, Output) {
	i := u.find(in.Token)
	if i >= 0 && u.sessions[i].standing == spare && in.outlived(u.sessions[i].since, spareTime) {
		u, i = u.without(i), -1
	}
	marked := u.marked(in.Label)
	switch {
	case in.Kind == Login:
		return u.login(in, issued)
	case in.Kind == inherit:
		return u.inherit(in)
	case in.Kind == endRenewed && marked < 0 && !in.exposedToLoss:
		return u, Output{} // no answer is right before the first step
	case in.Kind == endRenewed:
		u, _ = u.logout(in)
		return u, Output{Status: http.StatusCreated}
	case in.Kind == BrowserLogout:
		return u.logout(in)
	case in.Kind == Save && in.Late:
		return u, Output{Status: http.StatusNotFound, Late: true}
	case in.Kind == Renew && marked >= 0:
		return u, u.repeat(Renew, u.markers[marked])
	case i < 0:
		_, late := u.recentlyReplaced(in)
		return u, Output{Status: http.StatusNotFound, Late: late}
	case in.Kind == Read:
		return u.present(i, in)
	case in.Kind == Renew:
		return u.renew(i, in, issued)
	}
	s := u.sessions[i]
	if marked < 0 {
		s.Fields[in.Field] = in.Value
		u = u.with(i, s).mark(marker{label: in.Label})
	}
	return u, Output{Status: http.StatusOK, Session: s.View, Spare: s.standing == spare}
}

// login is the first step of a browser's login. It settles only the status and the token.
func (u user) login(in Input, issued string) (user, Output) {
	if at := u.marked(in.Label); at >= 0 {
		return u, Output{Status: http.StatusCreated, Token: u.markers[at].token}
	} else if u.locked {
		return u, Output{Status: http.StatusForbidden}
	}
	created := held{View: View{Label: in.Label}, current: issued, standing: unpresented, since: in.sent}
	next := u
	if old := u.find(in.Token); old >= 0 {
		created.Fields, created.Cart = u.sessions[old].Fields, u.sessions[old].Cart
		next = u.without(old).remember(u.sessions[old], 0, in.sent)
	}

	if first := next.firstClick(in); first >= 0 {
		created.standing, created.firstClick = spare, next.sessions[first].Label
	} else {
		var fits bool
		if next, fits = next.makeRoom(in.Reject); !fits {
			return u, Output{Status: http.StatusConflict}
		}
		if in.cookie() != "" {
			others := slices.DeleteFunc(slices.Clone(next.clicks), func(c click) bool { return c.cookie == in.cookie() })
			next.clicks = sortedWith(others, click{cookie: in.cookie(), label: in.Label, since: in.sent}, func(c click) int { return c.label })
		}
	}
	next.sessions = append(slices.Clip(next.sessions), created)
	return next.mark(marker{label: in.Label, token: issued}), Output{Status: http.StatusCreated, Token: issued}
}

// inherit gives a login's session its visitor's cart, and a spare session the attributes that the first click carried over.
func (u user) inherit(in Input) (user, Output) {
	at, i := u.marked(in.Label), u.labelled(in.Label)
	switch {
	case at < 0:
		return u, Output{} // no answer is right before the first step
	case i < 0:
		return u, sessionEnded
	case u.sessions[i].standing == spare && in.outlived(u.sessions[i].since, spareTime): // a late repeat finds that it has expired
		return u.without(i), sessionEnded
	}
	s := u.sessions[i]
	lost := in.erased || in.timedOut && in.exposedToLoss // Redis lost what was to be carried over, after the first step
	if v := in.Visitor; v != nil && !lost && !in.outlived(v.arrived, lateTime) {
		s.Cart = v.cart
	}
	if old, late := u.recentlyReplaced(in); late && !lost && old.successor == 0 && s.standing == spare {
		s.Cart = cmp.Or(s.Cart, old.Cart)
		for field := range s.Fields {
			s.Fields[field] = cmp.Or(s.Fields[field], old.Fields[field])
		}
	}
	return u.with(i, s), Output{Status: http.StatusCreated, Token: u.markers[at].token, Session: s.View, Spare: s.standing == spare}
}

// present applies a read that finds a session. A spare one takes the first click's place, or else needs room under the limit.
func (u user) present(i int, in Input) (user, Output) {
	s := u.sessions[i]
	switch s.standing {
	case unpresented:
		s.standing = presented
	case spare:
		at := u.follow(s.firstClick)
		s.standing, s.firstClick = settled, 0
		if at >= 0 && (u.sessions[at].standing == unpresented || u.sessions[at].standing == presented && in.unnoted) {
			first := u.sessions[at]
			first.standing = spare
			u = u.with(at, first)
		} else if roomy, fits := u.makeRoom(in.Reject); fits {
			u = roomy
		} else {
			return u.without(i), Output{Status: http.StatusNotFound}
		}
	}
	return u.with(u.labelled(s.Label), s), Output{Status: http.StatusOK, Session: s.View}
}

// renew gives a session a new token and the request's label. Its place among the user's sessions stays.
func (u user) renew(i int, in Input, issued string) (user, Output) {
	s := u.sessions[i]
	u = u.remember(s, in.Label, in.sent).mark(marker{label: in.Label, token: issued})
	s.Label, s.current = in.Label, issued
	return u.with(i, s), Output{Status: http.StatusCreated, Token: issued, Session: s.View, Spare: s.standing == spare}
}

func (u user) logout(in Input) (user, Output) {
	i := u.find(in.Token)
	if at := slices.IndexFunc(u.replaced, func(r replacement) bool { return r.token == in.Token }); at >= 0 {
		i = u.follow(u.replaced[at].Label)
	}
	if i < 0 {
		return u, Output{Status: http.StatusNotFound}
	}
	return u.without(i), Output{Status: http.StatusNoContent}
}

func (u user) remember(old held, successor int, since time.Time) user {
	r := replacement{View: old.View, token: old.current, successor: successor, since: since}
	u.replaced = sortedWith(u.replaced, r, func(r replacement) int { return r.Label })
	return u
}

// recentlyReplaced returns what the request's token opened, if that token is late.
func (u user) recentlyReplaced(in Input) (old replacement, late bool) {
	at := slices.IndexFunc(u.replaced, func(r replacement) bool { return r.token == in.Token })
	if at < 0 || in.outlived(u.replaced[at].since, lateTime) {
		return replacement{}, false
	}
	return u.replaced[at], true
}

// firstClick returns the index of the live session that a recent login with the same cookie made, or -1.
func (u user) firstClick(in Input) int {
	at := slices.IndexFunc(u.clicks, func(c click) bool { return c.cookie == in.cookie() })
	if at < 0 || in.outlived(u.clicks[at].since, lateTime) {
		return -1
	}
	return u.follow(u.clicks[at].label)
}

// liveClicks leaves out the clicks that can have no further effect, since their session has ended.
func (u user) liveClicks() []click {
	return slices.DeleteFunc(slices.Clone(u.clicks), func(c click) bool { return u.follow(c.label) < 0 })
}

// follow returns the index of the session that had this label before any renewals, or -1.
func (u user) follow(label int) int {
	if at := slices.IndexFunc(u.replaced, func(r replacement) bool { return r.Label == label && r.successor != 0 }); at >= 0 {
		return u.follow(u.replaced[at].successor)
	}
	return u.labelled(label)
}

// withoutReplacedData is the user after an erasure. A replaced cookie is still late, but passes nothing on.
func (u user) withoutReplacedData() user {
	u.replaced = slices.Clone(u.replaced)
	for i, old := range u.replaced {
		u.replaced[i].View = View{Label: old.Label}
	}
	return u
}
