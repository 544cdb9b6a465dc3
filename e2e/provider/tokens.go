package provider

// Tokens are what one successful token request issued.
type Tokens struct {
	User, SID                          string
	Grant                              Grant
	IDToken, AccessToken, RefreshToken string
}

// Issued returns all tokens issued so far, oldest first.
func (p *Provider) Issued() (issued []Tokens) {
	p.call("tokens", nil, &issued)
	return issued
}

// RewriteIDTokens merges changes into each later ID token, which still has a valid signature.
// A call replaces the changes of the previous one, so nil ends the rewriting.
func (p *Provider) RewriteIDTokens(changes Claims) { p.call("rewrite", object{"claims": changes}, nil) }

// Sign returns a JWT of exactly these claims, signed with the provider's key.
// Its typ is logout+jwt if there is an events claim, and otherwise JWT.
func (p *Provider) Sign(claims Claims) (jwt string) {
	p.call("sign", object{"claims": claims}, &jwt)
	return jwt
}

// SignForeign is like Sign and names the same key id, but signs with a key that the provider does not publish.
func (p *Provider) SignForeign(claims Claims) (jwt string) {
	p.call("sign", object{"claims": claims, "foreign": true}, &jwt)
	return jwt
}
