package auth

import (
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	maxJWTBytes       = 16 << 10
	maxVerifiedTokens = 16384
	// clockSkew is how far an issuer's clock may be ahead. An expiry gets no such allowance.
	clockSkew = time.Minute
)

// algorithms leaves out "none", and HMAC, with which a public key could serve as the secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// verifiedToken is a JWT in the cache. Only good tokens enter it, so bad ones cannot push them out.
type verifiedToken struct {
	verdict Verdict
	// What the verdict rests on. If the file or the issuer's keys change, the token is verified again.
	version <-chan struct{} // of the callers' inForce, which keeps less alive than they would
	issuer  *issuer
	keys    *keySet
}

func (t *verifiedToken) holds(c *callers) bool {
	return t.version == c.inForce.Done() && t.keys == t.issuer.keys.Load() && time.Now().Before(t.verdict.expires)
}

// verifyJWT checks a token that is not in the cache. The claims come first, because they cost less than the signature.
func (r *Ring) verifyJWT(c *callers, token string, hash digest) Verdict {
	claims, ok := readClaims(token)
	if !ok || claims.Expiry == nil {
		return Verdict{Reason: Malformed}
	}
	identity, name, reason := c.match(claims)
	switch now := time.Now(); {
	case !now.Before(claims.Expiry.Time()):
		return Verdict{Reason: Expired, Name: name}
	case now.Add(clockSkew).Before(claims.NotBefore.Time()):
		return Verdict{Reason: NotYetValid, Name: name}
	case reason != "":
		return Verdict{Reason: reason, Name: name}
	}

	issuer := c.issuers[identity.Issuer]
	keys := issuer.keys.Load()
	if !r.isSigned(token, keys) {
		tried := keys
		switch keys = issuer.freshKeys(); { // the issuer may have begun to sign with a new key
		case keys == nil:
			return Verdict{Reason: IssuerUnavailable, Name: name}
		case keys == tried || !r.isSigned(token, keys):
			return Verdict{Reason: BadSignature, Name: name}
		}
	}
	verdict := Verdict{Caller: c.byIdentity[identity], Name: name, expires: claims.Expiry.Time()}
	r.verified.Add(hash, verifiedToken{verdict: verdict, version: c.inForce.Done(), issuer: issuer, keys: keys})
	return verdict
}

// readClaims returns what a JWT says of itself, unverified.
func readClaims(token string) (claims jwt.Claims, ok bool) {
	if len(token) > maxJWTBytes {
		return claims, false
	}
	parsed, err := jwt.ParseSigned(token, algorithms)
	ok = err == nil && parsed.UnsafeClaimsWithoutVerification(&claims) == nil
	return claims, ok
}

// match finds the entry that the claims name. If there is none, it says which claim is wrong.
func (c *callers) match(claims jwt.Claims) (_ Identity, name string, _ Reason) {
	if c.issuers[claims.Issuer] == nil {
		return Identity{}, "", WrongIssuer
	}
	reason := WrongSubject
	for _, entry := range c.entries {
		if entry.Issuer != claims.Issuer || entry.Subject != claims.Subject {
			continue
		} else if claims.Audience.Contains(entry.Audience) {
			return entry.Identity, entry.Name, ""
		}
		name, reason = entry.Name, WrongAudience
	}
	return Identity{}, name, reason
}

// isSigned checks one signature at a time. keys may be nil.
func (r *Ring) isSigned(token string, keys *keySet) bool {
	if keys == nil {
		return false
	}
	r.verifying <- struct{}{}
	defer func() { <-r.verifying }()
	return keys.signed(token)
}
