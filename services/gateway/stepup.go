package gateway

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

const (
	// returnTime is how long a step-up satisfies any max_age. Without it, max_age=0 could never be met.
	returnTime = 2 * time.Second
	// consentTime is how long before its callback the authentication of such a step-up may lie. A provider may show a page in between.
	consentTime = 20 * time.Second
	// stepUpMemory is how long a session remembers the step-up that a check found missing.
	stepUpMemory = time.Minute
	maxACRBytes  = 400 // they travel in the state
)

// stepUp is a demand for a recent or a stronger authentication. Its zero value demands nothing.
type stepUp struct {
	MaxAge *int     `json:"m,omitempty"` // in seconds
	ACR    []string `json:"a,omitempty"` // any one of them will do
}

func (s stepUp) isZero() bool { return s.MaxAge == nil && len(s.ACR) == 0 }

func (s *stepUp) requireMaxAge(seconds int) {
	if s.MaxAge == nil || seconds < *s.MaxAge {
		s.MaxAge = &seconds
	}
}

func (s *stepUp) requireACR(values []string) error {
	if len(values) == 0 {
		return nil
	} else if len(strings.Join(values, " ")) > maxACRBytes {
		return errors.New("it is too long")
	}
	if len(s.ACR) > 0 {
		values = slices.DeleteFunc(values, func(value string) bool { return !slices.Contains(s.ACR, value) })
	}
	if s.ACR = values; len(values) == 0 {
		return errors.New("it is given twice, with no value in common")
	}
	return nil
}

func (s stepUp) isMetBy(who identity, authenticatedAt session.Time) bool {
	if len(s.ACR) > 0 && !slices.Contains(s.ACR, who.ACR) {
		return false
	}
	return s.MaxAge == nil || now().Sub(who.SteppedUpAt) <= returnTime ||
		who.AuthTime != 0 && now().Sub(authenticatedAt) <= time.Duration(*s.MaxAge)*time.Second
}

// query has the names that both the provider and /oauth2/start understand.
func (s stepUp) query() url.Values {
	query := url.Values{}
	if s.MaxAge != nil {
		query.Set("max_age", strconv.Itoa(*s.MaxAge))
	}
	if len(s.ACR) > 0 {
		query.Set("acr_values", strings.Join(s.ACR, " "))
	}
	return query
}

type missedStepUp struct {
	StepUp stepUp       `json:"s"`
	At     session.Time `json:"t"`
}

// rememberStepUp notes on the session what a check found missing. nginx sends every 401 to the
// same sign-in address, which could otherwise not know what to ask of the provider.
func (g *Gateway) rememberStepUp(ctx context.Context, s *session.Session, missing stepUp) error {
	if known := g.missedStepUp(s, stepUpMemory/2); known.query().Encode() == missing.query().Encode() {
		return nil
	}
	_, err := g.store.PatchByID(ctx, g.app.Caller, s.ID, store.Change{Attributes: g.sealed(stepUpAttribute, s.UserID, missedStepUp{missing, now()})})
	return session.KeepUnavailable(err)
}

func (g *Gateway) missedStepUp(s *session.Session, within time.Duration) stepUp {
	var missed missedStepUp
	if !g.openAttribute(s, stepUpAttribute, &missed) || now().Sub(missed.At) > within {
		return stepUp{}
	}
	return missed.StepUp
}
