//go:build keycloak

package keycloak

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGroupsComeFromAGroupMembershipMapper(t *testing.T) {
	t.Parallel()
	for fullPath, group := range map[string]string{"true": "/staff/admins", "false": "admins"} {
		t.Run("full path "+fullPath, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, setup{client: groupsMapper(fullPath), flags: []string{"--allowed-group", group}})
			s.create("/groups/"+s.create("/groups", object{"name": "staff"})+"/children", object{"name": "admins"})

			// Keycloak lists only the groups that a user is directly in.
			alice := s.signIn(s.addUser("alice", object{"groups": []string{"/staff/admins"}}))
			assert.Equal(t, group, alice.check("").Want(http.StatusAccepted).Header.Get("X-Auth-Request-Groups"))
			bob := s.newBrowser(s.addUser("bob", object{"groups": []string{"/staff"}}))
			assert.Equal(t, http.StatusForbidden, bob.open("/").Status)
		})
	}
}

func TestRealmRolesServeAsGroupsOnceTheirMapperExposesThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--oidc-groups-claim=realm_access.roles"}})
	alice := s.addUser("alice", nil)
	s.create("/roles", object{"name": "auditor"})
	s.admin.Post(alice.path()+"/role-mappings/realm", s.list("/roles?search=auditor")).Want(http.StatusNoContent)
	assert.Empty(t, s.signIn(alice).groups(), "by default the roles are only in the access token")

	mappers := fmt.Sprint("/client-scopes/", named(t, s.list("/client-scopes"), "roles")["id"], "/protocol-mappers/models")
	mapper := named(t, s.list(mappers), "realm roles")
	for _, exposedIn := range []object{
		{"id.token.claim": "true", "userinfo.token.claim": "false"},
		{"id.token.claim": "false", "userinfo.token.claim": "true"},
	} {
		merged(mapper["config"].(object), exposedIn)
		s.admin.Put(fmt.Sprint(mappers, "/", mapper["id"]), mapper).Want(http.StatusNoContent)
		u := s.signIn(alice)
		assert.Contains(t, u.groups(), "auditor", exposedIn)
		u.check("allowed_groups=auditor").Want(http.StatusAccepted)
	}
}

func named(t *testing.T, all []object, name string) object {
	t.Helper()
	for _, one := range all {
		if one["name"] == name {
			return one
		}
	}
	require.FailNow(t, "Keycloak has nothing named "+name)
	return nil
}

func TestAUserWith400Groups(t *testing.T) {
	t.Parallel()
	var groups []object
	var paths []string
	for i := range 400 {
		name := fmt.Sprintf("engineering-platform-team-%03d", i)
		groups, paths = append(groups, object{"name": name}), append(paths, "/"+name)
	}
	s := newSite(t, setup{realm: object{"groups": groups}, client: groupsMapper("true"), flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", object{"groups": paths}))
	alice.awaitRefresh()
	assert.ElementsMatch(t, paths, alice.groups())

	header := alice.check("allowed_groups=" + paths[399]).Want(http.StatusAccepted).Header
	sent := strings.Split(header.Get("X-Auth-Request-Groups"), ",")
	assert.Equal(t, paths[399], sent[0])
	assert.Equal(t, strconv.Itoa(400-len(sent)), header.Get("X-Auth-Request-Groups-Omitted"))
	var written strings.Builder
	require.NoError(t, header.Write(&written))
	assert.Less(t, written.Len(), 4096)

	// The ID token is too long for the address of Keycloak's logout, so Keycloak asks whether to log out.
	assert.Equal(t, s.url+goodbye, alice.signOut().URL)
	assert.EqualValues(t, 1, alice.logoutConfirmations.Load())
	assert.Empty(t, s.sessionsOf(alice.account))
}
