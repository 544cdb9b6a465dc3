package describe

import (
	"cmp"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Sentence says what happened. Who is apart because a caller chose that text, so a page must isolate it.
type Sentence struct{ Lead, Who, Rest string }

func (s Sentence) String() string { return s.Lead + Line(s.Who) + s.Rest }

// Event describes an event to someone who knows whose it is.
func Event(e *session.Event) Sentence {
	switch e.Type {
	case session.Created:
		return creation(e)
	case session.Revoked, session.Expired:
		return ending(e)
	case session.Locked:
		if e.ExpiresAt != 0 {
			return doneBy("Locked for "+Duration(e.ExpiresAt.Sub(e.Time).Round(time.Second)), e)
		}
		return doneBy("Locked", e)
	case session.Unlocked:
		return doneBy("Unlocked", e)
	case session.UserRevoked:
		return doneBy("No session was ended, but remember-me cookies were revoked", e)
	case session.Erased:
		return doneBy("Personal data erased", e)
	case session.Updated:
		return Sentence{Lead: "The application changed the session's data."}
	case session.Refreshed:
		return Sentence{Lead: "The session was used."}
	case session.Rotated:
		return Sentence{Lead: "The session got a new token."}
	}
	return Sentence{Lead: "An event of the type ", Who: e.Type, Rest: "."}
}

// isOwn is false for the session of a visitor or an impersonator, and for the spare one of a double click.
func isOwn(e *session.Event) bool {
	return e.UserID != "" && (e.Session == nil || !e.Session.Spare && e.Session.Impersonator == "")
}

// IsLogin reports whether a user has begun a session. An import, or a change of id or privilege, begins none.
func IsLogin(e *session.Event) bool {
	return e.Type == session.Created && isOwn(e) && !e.Renewed && !e.Imported
}

// IsLogout reports whether a user's session has ended, other than by being replaced.
func IsLogout(e *session.Event) bool {
	return (e.Type == session.Revoked || e.Type == session.Expired) && isOwn(e) && e.Reason != "replaced"
}

// Time is when an event happened. The event of a timeout is written later, when the janitor finds it.
func Time(e *session.Event) session.Time {
	if e.Type == session.Expired && e.Session != nil {
		return min(e.Session.ExpiresAt, e.Time)
	}
	return e.Time
}

func creation(e *session.Event) Sentence {
	s := cmp.Or(e.Session, &session.Session{})
	switch {
	case e.UserID == "":
		return Sentence{Lead: "A visit began, with nobody signed in."}
	case s.Spare:
		return Sentence{Lead: "A double click made a second session."}
	case s.Impersonator != "":
		return Sentence{Who: ID(s.Impersonator), Rest: " is acting as this user."}
	case e.Imported:
		return Sentence{Lead: "A session was carried over from the application's earlier store."}
	case e.Renewed:
		return Sentence{Lead: "Stayed signed in, under a new session id."}
	case s.CreatedAt.Sub(s.AuthenticatedAt) > time.Minute && s.Upstream.Issuer == "": // a sign-in at a provider may itself take that long
		return Sentence{Lead: "Signed in automatically, because an earlier sign-in was remembered."}
	case SignIn(s) != "":
		return Sentence{Lead: "Signed in with ", Who: SignIn(s), Rest: "."}
	}
	return Sentence{Lead: "Signed in."}
}

var plainEndings = map[string]string{
	"logout":      "Signed out.",
	"idle":        "Timed out without use.",
	"absolute":    "Reached the longest time that a session may last.",
	"limit":       "Session ended to make room, because the user had too many.",
	"replaced":    "Session replaced in the same browser: it got a new id, or someone signed in there.",
	"token_reuse": "Session ended because an old token was used again. Someone may have had a copy.",
	"upstream":    "Session ended by the identity provider.",
	"unindexed":   "Session ended as a precaution, because Redis had lost a part of it.",
	"rewind":      "Session ended as a precaution, because Redis had lost data.",
	"lost":        "Session ended unseen: Redis lost it, or no janitor ran when it timed out.",
}

func ending(e *session.Event) Sentence {
	switch s := e.Session; {
	case s != nil && s.Spare:
		return Sentence{Lead: "The unused session of a double click ended. Nobody was signed out."}
	case s != nil && s.Impersonator != "": // the cause may lie with either user, so it is not told as this one's
		return Sentence{Who: ID(s.Impersonator), Rest: " stopped acting as this user (" + e.Reason + ")."}
	case s != nil && e.Reason == "idle":
		return Sentence{Lead: "Timed out after " + Duration(time.Duration(s.IdleTimeoutSeconds)*time.Second) + " without use."}
	case s != nil && e.Reason == "absolute":
		return Sentence{Lead: "Timed out, because this session could last " + Duration(s.AbsoluteExpiresAt.Sub(s.CreatedAt)) + " at most."}
	case e.Reason == "locked":
		return doneBy("Session ended with a lock set", e)
	case e.Reason == "admin" || e.Operator != "" && e.Reason == "logout":
		return doneBy("Session ended", e)
	case e.Operator != "" && plainEndings[e.Reason] != "":
		return doneBy(plainEndings[e.Reason]+" Requested", e)
	}
	return Sentence{Lead: cmp.Or(plainEndings[e.Reason], "Session ended ("+e.Reason+").")}
}

// doneBy names the person if the event does, and always the program that vouches for that name.
func doneBy(what string, e *session.Event) Sentence {
	switch {
	case e.Actor == session.RecoveryActor && e.Operator != "":
		return Sentence{Lead: what + " by ", Who: e.Operator, Rest: ". Redis lost that request in a failover, and it was applied again."}
	case e.Actor == session.RecoveryActor:
		return Sentence{Lead: what + " by a request that Redis lost in a failover, and that was applied again."}
	case e.Actor == session.GatewayActor:
		return Sentence{Lead: what + " by the user, from another device."}
	case e.Operator == "":
		return Sentence{Lead: what + " by ", Who: e.Actor, Rest: "."}
	case e.Actor == session.ConsoleActor:
		return Sentence{Lead: what + " by ", Who: e.Operator, Rest: " in the console."}
	}
	return Sentence{Lead: what + " by ", Who: e.Operator, Rest: " through " + e.Actor + "."}
}

// Why returns an event's note, and a lock's reason unless that says the same.
func Why(e *session.Event) (texts []string) {
	if e.Type == session.Locked && e.Reason != "" && e.Reason != e.Note {
		texts = append(texts, e.Reason)
	}
	if e.Note != "" {
		texts = append(texts, e.Note)
	}
	return texts
}
