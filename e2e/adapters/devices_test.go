//go:build adapters

package adapters

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func devicesAreListedAndLoggedOut(t *testing.T, s scene) {
	type device struct {
		ID, IP, UserAgent string
		Current           bool
	}
	login := func(agent string) *browser {
		b := s.newBrowser()
		b.agent = agent
		b.open(loginPage(s.user)).Want(204)
		return b
	}
	laptop, phone := login("Laptop/1.0"), login(`Phone/2.0 ("quoted")`)
	assert.ElementsMatch(t, []device{
		{ID: s.stored(laptop).ID, IP: "127.0.0.1", UserAgent: laptop.agent, Current: true},
		{ID: s.stored(phone).ID, IP: "127.0.0.1", UserAgent: phone.agent},
	}, harness.Decode[[]device](laptop.send(getPage("/devices")), 200))

	laptop.open(postPage("/logout-others")).Want(204)
	assert.Equal(t, s.user, laptop.me().User)
	phone.requireNoUser()

	login("Overlong/" + strings.Repeat("x", 3000))
	laptop.open(postPage("/logout-everywhere")).Want(204)
	assert.Empty(t, s.sojourn.Sessions(s.user))
	assert.Empty(t, laptop.token, "the cookie is cleared")
}
