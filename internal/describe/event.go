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

// IsLogin is false for the session of a visitor, a double click, an import or a change of id.
func IsLogin(e *session.Event) bool {
	return e.Type == session.Created && e.UserID != "" && e.Session != nil && !e.Session.Spare && e.Session.CreatedAt >= e.Time
}

// IsLogout reports whether a user has lost a session, and does not go on in another.
func IsLogout(e *session.Event) bool {
	isEnd := e.Type == session.Revoked || e.Type == session.Expired
	return isEnd && e.UserID != "" && e.Reason != "replaced" && (e.Session == nil || !e.Session.Spare)
}

func creation(e *session.Event) Sentence {
	switch s := e.Session; {
	case e.UserID == "":
		return Sentence{Lead: "A visit began, with nobody signed in."}
	case s != nil && s.Spare:
		return Sentence{Lead: "A double click made a second session."}
	case !IsLogin(e):
		return Sentence{Lead: "An earlier sign-in went on in a new session."}
	case s.Impersonator != "":
		return Sentence{Who: ID(s.Impersonator), Rest: " began to act as this user."}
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
	"replaced":    "Session replaced by a new one in the same browser, at a sign-in or a change of id.",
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
