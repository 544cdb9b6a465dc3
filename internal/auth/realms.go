package auth

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

func (k *Key) logsUsersIn() bool { return k.Allows(Write) || k.Allows(Import) }

// checkRealms refuses a keys file in which a missing realm could put two applications' users together,
// or part the keys of one application. all holds the key from --api-key, if any, and then the file's entries.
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
