package auth

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

func (k *Key) realm() string { return cmp.Or(k.Realm, session.DefaultRealm) }

func (k *Key) logsUsersIn() bool { return k.Allows(Write) || k.Allows(Import) }

// checkRealms refuses a keys file in which a missing realm could put two applications' users together,
// or put one application's keys in different realms. all holds the key from --api-key, if any, and then the file's entries.
func checkRealms(listed, all []Key) error {
	for _, key := range listed {
		if key.Realm != "" {
			continue
		}
		if at := slices.IndexFunc(listed, func(other Key) bool {
			return other.Name == key.Name && other.Realm != "" && other.Realm != session.DefaultRealm
		}); at >= 0 {
			return fmt.Errorf("one entry named %q has the realm %s and another has none, so add a realm to each", key.Name, listed[at].Realm)
		}
		if at := slices.IndexFunc(all, func(other Key) bool { return other.Name != key.Name && other.logsUsersIn() }); at >= 0 && key.logsUsersIn() {
			other := strconv.Quote(all[at].Name)
			if at < len(all)-len(listed) {
				other = "the holder of --api-key"
			}
			return fmt.Errorf("%q and %s can both log users in, so add a realm to each such entry: "+
				"a realm of its own for an application with its own users, or `realm: default` to keep the sessions that it has", key.Name, other)
		}
	}
	return nil
}

// WarnIfUnused warns of a caller in a realm that can have no users, where a lock or a revocation would
// succeed and do nothing. It is no error, since another API's keys may log them in.
func (r *Ring) WarnIfUnused(caller session.Caller) {
	if !slices.ContainsFunc(r.callers.Load().entries, func(key Key) bool { return key.logsUsersIn() && key.realm() == caller.Realm }) {
		r.config.Log.Warn("no caller can log users in to this caller's realm; check its name", "caller", caller.Name, "realm", caller.Realm)
	}
}

func (r *Ring) warnOfUnusedRealms() {
	for _, p := range r.callers.Load().principals {
		if !slices.Equal(p.Scopes, []string{Admin}) { // policies have no realm
			r.WarnIfUnused(p.Caller)
		}
	}
}
