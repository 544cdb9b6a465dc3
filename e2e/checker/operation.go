// Package checker puts Sojourn under a seeded load, records what each client
// saw, and checks the record against a sequential model with Porcupine.
//
// Every operation concerns one user of one realm, so each user's history is checked alone. The model of
// one realm knows nothing of the other, so any effect that crosses between them breaks a history.
package checker

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Kind names an operation.
type Kind string

// What clients do.
const (
	Create    Kind = "create"
	Import    Kind = "import"
	Validate  Kind = "validate"
	Refresh   Kind = "refresh"
	Patch     Kind = "patch"
	Rotate    Kind = "rotate"
	Logout    Kind = "logout"
	List      Kind = "list"
	RevokeAll Kind = "revoke-all"
	Lock      Kind = "lock"
	Unlock    Kind = "unlock"
	Erase     Kind = "erase"

	SetTimeout Kind = "set-timeout"
	// SeeVisitor validates the token of the anonymous session that a login has replaced.
	SeeVisitor Kind = "see-visitor"
)

// What browsers do. All but Read are commits.
const (
	Read          Kind = "read"
	Save          Kind = "save"
	Login         Kind = "login"
	Renew         Kind = "renew"
	BrowserLogout Kind = "browser-logout"
)

// The later steps of a browser's login, whose session exists from the first step on.
const (
	inherit    Kind = "inherit"     // the session gets the attributes that the first step could not carry over
	endRenewed Kind = "end-renewed" // if the old session was renewed after the login's read, the renewed one ends
)

// finish is the last step of a login that replaces a visitor in another partition. The session
// exists from the first step on, and gets the visitor's cart in this one.
const finish Kind = "finish"

// abandon is the API's attempt to end the session of a create without a key that it answered with 503.
const abandon Kind = "abandon"

// What befalls Redis. A history holds these beside the clients' operations, so
// the model knows exactly what a fault may lose.
const (
	wipe    Kind = "wipe"    // FLUSHALL
	detach  Kind = "detach"  // the last write reaches the replica, or the file from which Redis will restart
	promote Kind = "promote" // that copy takes over
	restore Kind = "restore" // the same, and the copy is kept to take over again
)

// seeLock looks for the user in the list of locks, once the load has stopped. Its status is 200 or 404.
const seeLock Kind = "see-lock"

// end closes a history. An unanswered request that never had an effect takes its turn after it.
const end Kind = "end"

// Limit is the number of sessions that the load's policies allow a user.
const Limit = 3

// Fields are the attributes that patches set, each time to a new number. Zero is absent.
type Fields [3]int

// View is what an answer shows of a session.
type View struct {
	Label   int // set at creation and unique for the user; a create that got no answer has no id
	Version int // zero for a browser's session, whose protocol promises nothing of versions
	Fields  Fields
	Cart    int // the label of the login whose visitor had it
	Cut     int // the seconds by which its idle timeout is shorter than the policy's
}

// Input is a request.
type Input struct {
	Kind      Kind
	Token     string // the token shown, or the one a create replaces, or the foreign one to import
	Label     int    // Create, Import, Login, Renew: the new session's. Save: its own.
	Reject    bool   // the user's policy refuses at the limit, rather than evict
	Field     int    // Patch, Save
	Value     int    // Patch, Save
	IfVersion int    // Patch: If-Match, unless zero
	Grace     bool   // Rotate: the grace outlasts the run; otherwise there is none
	Cut       int    // SetTimeout

	Key             string   // Create: the Idempotency-Key, if any. A commit: its nonce.
	RequireReplaced bool     // Create
	Visitor         *visitor // Create, Login: the one to replace, in place of Token

	Stranger bool // Token is that of the user with the same id in the other realm
	ByID     bool // Validate, Patch, Logout of a stranger: the request names the session's id in place of Token

	Browser    bool   // the user logs in by the browser's protocol
	Visit      string // a commit: from a read of Token
	Live, Late bool   // a commit: that read's state was user; it was late

	sent           time.Time // a commit: no attempt came before this
	latest         time.Time // no effect of this attempt came after this
	unanswered     bool      // it may have had no effect
	followsErasure bool      // an erasure was sent before its answer came
	exposedToLoss  bool      // finish, inherit, endRenewed: Redis lost data while the login or its visitor existed
	doubts
}

// repeatable reports whether the request takes effect once however often it is sent.
func (in Input) repeatable() bool {
	return in.Kind == Import || in.Key != "" && in.Kind != BrowserLogout
}

// cookie returns the token that a browser holds.
func (in Input) cookie() string {
	if in.Visitor != nil {
		return in.Visitor.token
	}
	return in.Token
}

// SpansPartitions reports whether the request needs a partition other than its user's.
func (in Input) SpansPartitions() bool {
	return in.Visitor != nil || in.Stranger || isForeign(in.Token)
}

const foreignPrefix = "foreign-"

func isForeign(token string) bool { return strings.HasPrefix(token, foreignPrefix) }

// Output is an answer.
type Output struct {
	Status  int    // zero if no answer came
	Ended   bool   // the 409 is session_ended
	ID      string // Create, Import: the new session's
	Token   string
	Session View
	Carried bool
	Revoked int
	Listed  []View
	Late    bool   // a browser's 404 says that its cookie was just replaced
	Spare   bool   // Session is a spare
	Visit   string // Read
}

// Unknown reports whether the operation may or may not have happened.
func (o Output) Unknown() bool { return o.Status == 0 || o.Status == http.StatusServiceUnavailable }

// changesState is true of a Read, because that presents its token.
func (k Kind) changesState() bool {
	return k != Validate && k != Refresh && k != List && k != SeeVisitor && k != seeLock
}

// endsAll reports whether the operation ends all of its user's sessions.
func (k Kind) endsAll() bool { return k == RevokeAll || k == Lock || k == Erase }

// short leaves enough of a token to tell it from the user's others.
func short(token string) string { return token[max(0, len(token)-6):] }

func describe(in Input, out Output) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s(%s)", in.Kind, short(in.Token))
	if in.Stranger {
		b.WriteString(" of the other realm")
	}
	switch in.Kind {
	case Create, Import, finish, Login, inherit, Renew:
		fmt.Fprintf(&b, " label=%d reject=%t key=%t visitor=%t required=%t", in.Label, in.Reject, in.Key != "", in.Visitor != nil, in.RequireReplaced)
	case SetTimeout:
		fmt.Fprintf(&b, " cut=%d", in.Cut)
	case abandon:
		return fmt.Sprintf("abandon label=%d", in.Label)
	case Patch, Save:
		fmt.Fprintf(&b, " field%d=%d ifVersion=%d", in.Field, in.Value, in.IfVersion)
	case Rotate:
		fmt.Fprintf(&b, " grace=%t", in.Grace)
	case wipe, detach, promote, restore, end:
		return string(in.Kind)
	}
	fmt.Fprintf(&b, " -> %d %s", out.Status, short(out.Token))
	switch {
	case out.Ended:
		b.WriteString(" ended")
	case out.Late:
		b.WriteString(" late")
	case out.Session != View{}:
		fmt.Fprintf(&b, " %v spare=%t", out.Session, out.Spare)
	case out.Listed != nil:
		fmt.Fprintf(&b, " %v", out.Listed)
	case out.Revoked > 0:
		fmt.Fprintf(&b, " revoked=%d", out.Revoked)
	}
	return b.String()
}
