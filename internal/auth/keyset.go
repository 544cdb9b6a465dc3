package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

// keySet is an issuer's public signing keys. It is an oidc.KeySet.
type keySet struct{ keys []jose.JSONWebKey }

// parseKeySet reads a JWK Set. It skips keys of other kinds and uses, as RFC 7517 asks.
// An issuer that lists no usable key has withdrawn the others, so that error comes with an empty set.
func parseKeySet(text []byte) (*keySet, error) {
	var document struct{ Keys []json.RawMessage }
	if json.Unmarshal(text, &document) != nil || document.Keys == nil {
		return nil, errors.New("its keys are not a JWK Set")
	}
	set := &keySet{}
	for _, raw := range document.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			set.keys = append(set.keys, key)
		}
	}
	if len(set.keys) == 0 {
		return set, errors.New("it publishes no public signing key")
	}
	return set, nil
}

// join returns the keys of all the sets, each once. A set may be nil.
func join(sets ...*keySet) *keySet {
	joined := &keySet{}
	for _, set := range sets {
		for _, key := range cmp.Or(set, &keySet{}).keys {
			if !slices.ContainsFunc(joined.keys, func(other jose.JSONWebKey) bool { return reflect.DeepEqual(key, other) }) {
				joined.keys = append(joined.keys, key)
			}
		}
	}
	return joined
}

func (s *keySet) equal(other *keySet) bool { return reflect.DeepEqual(s, other) }

// VerifySignature returns the payload of a token that one of the keys signed.
func (s *keySet) VerifySignature(_ context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, err
	}
	header := signed.Signatures[0].Header
	for _, key := range s.keys {
		if header.KeyID != "" && key.KeyID != header.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errors.New("no key of the issuer made the signature")
}
