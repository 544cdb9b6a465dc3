//go:build keycloak

package keycloak

import (
	"crypto/rand"
	"maps"
	"net/http"
	"path"
	"sync"
	"testing"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// password is every user's.
const password = "correct horse battery staple"

// object is one of the admin API's representations.
type object = harness.Object

// realm is one test's realm, as its administrator sees it.
type realm struct {
	admin  harness.Client // paths start below the realm
	issuer string
}

// creatingRealm lets one realm be created at a time, because each creation also changes the master realm.
var creatingRealm sync.Mutex

func newRealm(t *testing.T, settings object) realm {
	t.Helper()
	admin, serverURL := adminAPI(t)
	name := rand.Text()
	creatingRealm.Lock()
	defer creatingRealm.Unlock()
	admin.Post("", merged(object{"realm": name, "enabled": true}, settings)).Want(http.StatusCreated)
	admin.Base += "/" + name
	return realm{admin: admin, issuer: serverURL + "/realms/" + name}
}

func merged(usual, changes object) object {
	maps.Copy(usual, changes)
	return usual
}

// create adds to a collection, such as /users, and returns the new id.
func (r realm) create(collection string, representation object) string {
	return path.Base(r.admin.Post(collection, representation).Want(http.StatusCreated).Header.Get("Location"))
}

func (r realm) list(collection string) []object {
	return harness.Decode[[]object](r.admin.Get(collection), http.StatusOK)
}

// account is a user in Keycloak. Its id is the claim sub.
type account struct{ name, id string }

func (a account) path() string { return "/users/" + a.id }

// addUser makes a user with a password and the verified address NAME@example.com.
func (r realm) addUser(name string, changes object) account {
	return account{name, r.create("/users", merged(object{
		"username": name, "enabled": true, "email": name + "@example.com", "emailVerified": true,
		"firstName": name, "lastName": "Example", // without them, Keycloak asks for them at the first sign-in
		"credentials": []object{{"type": "password", "value": password}},
	}, changes))}
}

// sessionsOf lists a user's sessions at Keycloak.
func (r realm) sessionsOf(a account) []object { return r.list(a.path() + "/sessions") }

// groupsMapper is a client setting: a Group Membership mapper that writes the claim groups.
func groupsMapper(fullPath string) object {
	return object{"protocolMappers": []object{{
		"name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper",
		"config": object{
			"claim.name": "groups", "full.path": fullPath,
			"id.token.claim": "true", "access.token.claim": "true", "userinfo.token.claim": "true",
		},
	}}}
}
