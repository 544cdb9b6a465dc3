package auth

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

// IssuerKeys is an oidc.KeySet that follows an issuer's changes of key, and that bad signatures cannot make fetch without limit.
type IssuerKeys struct{ issuer *issuer }

// FetchIssuerKeys waits for the first fetch. The gauge is 1 while later fetches fail.
func FetchIssuerKeys(issuerURL string, log *slog.Logger, bad prometheus.Gauge) (IssuerKeys, error) {
	keys := IssuerKeys{newIssuer(issuerURL, Cluster{}, log, bad)}
	return keys, keys.issuer.awaitFetch()
}

// Watch keeps the keys fresh until ctx ends.
func (k IssuerKeys) Watch(ctx context.Context) {
	for pause.For(ctx, time.Second) {
		k.issuer.maintain()
	}
}

// VerifySignature returns the payload of a token that the issuer has signed.
func (k IssuerKeys) VerifySignature(_ context.Context, token string) ([]byte, error) {
	parsed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil || !k.issuer.keys.Load().signed(token) && !k.issuer.freshKeys().signed(token) {
		return nil, errors.New("none of the issuer's keys has signed it")
	}
	return parsed.UnsafePayloadWithoutVerification(), nil
}

// Algorithms names the signatures that VerifySignature accepts.
func (IssuerKeys) Algorithms() (names []string) {
	for _, algorithm := range algorithms {
		names = append(names, string(algorithm))
	}
	return names
}
