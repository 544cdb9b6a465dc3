//go:build keycloak

package keycloak

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const otpSecret = "the-secret-of-the-authenticator"

// oneTimeCode is what the user's authenticator app shows: six digits of TOTP, RFC 6238.
func oneTimeCode(at time.Time) string {
	mac := hmac.New(sha1.New, []byte(otpSecret))
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(at.Unix()/30)))
	digest := mac.Sum(nil)
	offset := digest[len(digest)-1] & 0x0f
	return fmt.Sprintf("%06d", binary.BigEndian.Uint32(digest[offset:])&0x7fffffff%1_000_000)
}

// twoLevels is the settings of a realm in which a password gives the acr silver, and a one-time code on top of it gives gold.
func twoLevels() object {
	subflow := func(alias, requirement string) object {
		return object{"authenticatorFlow": true, "flowAlias": alias, "requirement": requirement}
	}
	flow := func(alias string, steps ...object) object {
		for i, step := range steps {
			step["priority"] = i
		}
		return object{"alias": alias, "providerId": "basic-flow", "topLevel": alias == "step-up", "authenticationExecutions": steps}
	}
	level := func(alias, authenticator string) object {
		return flow(alias,
			object{"authenticator": "conditional-level-of-authentication", "authenticatorConfig": alias, "requirement": "REQUIRED"},
			object{"authenticator": authenticator, "requirement": "REQUIRED"})
	}
	return object{
		"attributes":  object{"acr.loa.map": `{"silver": 1, "gold": 2}`},
		"browserFlow": "step-up",
		"authenticationFlows": []object{
			flow("step-up", object{"authenticator": "auth-cookie", "requirement": "ALTERNATIVE"}, subflow("levels", "ALTERNATIVE")),
			flow("levels", subflow("silver", "CONDITIONAL"), subflow("gold", "CONDITIONAL")),
			level("silver", "auth-username-password-form"),
			level("gold", "auth-otp-form"),
		},
		"authenticatorConfig": []object{
			{"alias": "silver", "config": object{"loa-condition-level": "1", "loa-max-age": "36000"}},
			{"alias": "gold", "config": object{"loa-condition-level": "2", "loa-max-age": "300"}},
		},
	}
}

func TestStepUpByMaxAge(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", nil))

	// The refreshes during this wait do not count as authentications.
	alice.awaitCheck("max_age=8", http.StatusUnauthorized)
	alice.check("").Want(http.StatusAccepted)

	alice.requireApplication(alice.open("/oauth2/start?rd=/billing"), "/billing")
	alice.check("max_age=8").Want(http.StatusAccepted)
	assert.EqualValues(t, 2, alice.passwords.Load())

	alice.awaitCheck("max_age=0", http.StatusUnauthorized)
	alice.requireApplication(alice.open("/oauth2/start?rd=/keys"), "/keys")
	assert.EqualValues(t, 3, alice.passwords.Load())
	alice.awaitRefresh()
}

func TestStepUpByLevelOfAuthentication(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{realm: twoLevels(), flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", object{"credentials": []object{
		{"type": "password", "value": password},
		{
			"type": "otp", "secretData": `{"value": "` + otpSecret + `"}`,
			"credentialData": `{"subType": "totp", "digits": 6, "period": 30, "algorithm": "HmacSHA1"}`,
		},
	}}))
	alice.check("acr_values=silver").Want(http.StatusAccepted)
	alice.check("acr_values=gold").Want(http.StatusUnauthorized)
	assert.Zero(t, alice.oneTimeCodes.Load())

	alice.requireApplication(alice.open("/oauth2/start?rd=/vault"), "/vault")
	assert.EqualValues(t, 1, alice.oneTimeCodes.Load())
	alice.awaitRefresh()
	alice.check("acr_values=gold").Want(http.StatusAccepted)

	// The gateway does not rank the values, so a route that takes either level must name both.
	alice.check("acr_values=silver").Want(http.StatusUnauthorized)
	alice.check("acr_values=silver,gold").Want(http.StatusAccepted)
}

func TestALevelThatKeycloakLacksIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.signIn(s.addUser("alice", nil))
	alice.check("acr_values=gold").Want(http.StatusUnauthorized)

	page := alice.open("/oauth2/start?rd=/vault")
	assert.Equal(t, http.StatusForbidden, page.Status, describe(page))
	assert.Contains(t, words(page), "a stronger sign-in")
	alice.check("").Want(http.StatusAccepted)
}
