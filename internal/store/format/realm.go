package format

import (
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// RealmEnd follows a realm's name. It is a control character, which no user's id can hold.
const RealmEnd = "\x1f"

// InRealm returns a user's id, or any other name, as a realm stores it. The default realm stores names
// as they are, and so owns all that format 1 stored. Records, keys, events and the schedule all hold
// users in this form. The user of an anonymous session is the empty name.
func InRealm(realm, name string) string {
	if realm == session.DefaultRealm {
		return name
	}
	return realm + RealmEnd + name
}

// SplitRealm is the reverse of InRealm.
func SplitRealm(stored string) (realm, name string) {
	if realm, name, found := strings.Cut(stored, RealmEnd); found {
		return realm, name
	}
	return session.DefaultRealm, stored
}
