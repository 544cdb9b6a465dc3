package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

// keySet is an issuer's public signing keys.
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

// signed reports whether one of the keys signed a token.
func (s *keySet) signed(token string) bool {
	parsed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return false
	}
	header := parsed.Signatures[0].Header
	for _, key := range s.keys {
		if header.KeyID != "" && key.KeyID != header.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if _, err := parsed.Verify(key); err == nil {
			return true
		}
	}
	return false
}
