package provider

import (
	"crypto/rand"
	"time"
)

// Logout is one back-channel post.
type Logout struct {
	Token, User, SID string
	Status           int // the client's answer; 0 if the post is held or has no answer
}

// LogOut ends all of the user's sessions at the provider, as an administrator would.
// It sends one back-channel post for each, and waits for the answers unless posts are held.
func (p *Provider) LogOut(user string) { p.call("log-out", object{"name": user}, nil) }

// Logouts returns all back-channel posts, sent or held, oldest first.
func (p *Provider) Logouts() (logouts []Logout) {
	p.call("logouts", nil, &logouts)
	return logouts
}

// HoldLogouts queues back-channel posts until ReleaseLogouts. The logouts themselves complete at once.
func (p *Provider) HoldLogouts() { p.call("hold-logouts", nil, nil) }

// ReleaseLogouts sends the queued posts, waits for the answers, and holds no more.
func (p *Provider) ReleaseLogouts() { p.call("release-logouts", nil, nil) }

// LogoutClaims returns the claims of a valid logout token, for a test to change and Sign. An empty user or sid is left out.
func (p *Provider) LogoutClaims(user, sid string) Claims {
	now := time.Now().Unix()
	claims := Claims{
		"iss": p.Issuer, "aud": p.ClientID, "iat": now, "exp": now + 120, "jti": rand.Text(),
		"events": object{"http://schemas.openid.net/event/backchannel-logout": object{}},
	}
	if user != "" {
		claims["sub"] = user
	}
	if sid != "" {
		claims["sid"] = sid
	}
	return claims
}
