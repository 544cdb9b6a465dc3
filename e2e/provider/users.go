package provider

// Claims are the claims of a user or a JWT. Where claims are merged, a nil value deletes its claim.
type Claims map[string]any

// SetClaims merges claims into those of the user's later ID tokens and userinfo. A user starts with
// email (name@example.com), email_verified (true), preferred_username (the name) and groups (staff).
func (p *Provider) SetClaims(user string, claims Claims) {
	p.call("claims", object{"name": user, "claims": claims}, nil)
}

// Disable refuses the user's logins, and answers their refreshes with invalid_grant.
// Like Keycloak, it sends no back-channel logout.
func (p *Provider) Disable(user string) { p.setUser(user, "disabled", true) }

// Enable undoes Disable.
func (p *Provider) Enable(user string) { p.setUser(user, "disabled", false) }

// SetMFA says whether the user has a second factor, as all do at first. A user without one gets the acr "pwd".
func (p *Provider) SetMFA(user string, able bool) { p.setUser(user, "noMfa", !able) }

func (p *Provider) setUser(user, field string, value bool) {
	p.call("user", object{"name": user, "set": object{field: value}}, nil)
}

// IgnoreReauthentication lets a signed-in user pass without the login form, despite prompt=login, max_age or acr_values.
func (p *Provider) IgnoreReauthentication(ignore bool) {
	p.call("settings", object{"set": object{"ignoreReauthentication": ignore}}, nil)
}

// SetClientSecret changes the secret that the token endpoint accepts. Any other gets invalid_client.
func (p *Provider) SetClientSecret(secret string) {
	p.call("settings", object{"set": object{"clientSecret": secret}}, nil)
}
