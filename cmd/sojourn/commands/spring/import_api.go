package spring

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

const (
	// clockSkew is by how much the old Redis's clock may be behind that of Sojourn's.
	clockSkew = 5 * time.Second
	// tries and firstPause, which doubles, let a call outlast an outage of 12 s.
	tries      = 8
	firstPause = 100 * time.Millisecond
)

// errRetryable marks a call that may or may not have had its effect. Imports are idempotent, so it can be retried.
var errRetryable = errors.New("cannot reach the API")

func retry(ctx context.Context, call func() error) error {
	for try := 1; ; try++ {
		if err := call(); !errors.Is(err, errRetryable) || try == tries {
			return err
		}
		if !pause.For(ctx, firstPause<<(try-1)) {
			return ctx.Err()
		}
	}
}

func (m *importer) post(ctx context.Context, request importRequest) (apiclient.Answer, error) {
	body, err := encodeJSON(request)
	if err != nil {
		return apiclient.Answer{}, err
	}
	answer, err := m.api.Do(ctx, apiclient.Request{Method: http.MethodPost, Path: "/v1/sessions/import", Body: body})
	if err == nil && (answer.Status >= http.StatusInternalServerError || answer.Status == http.StatusTooManyRequests) {
		err = answer.Unexpected()
	}
	if err != nil {
		return answer, fmt.Errorf("%w: %w", errRetryable, err)
	}
	return answer, nil
}

// learnPolicy checks the URL, the key and the policy, and learns the policy's idle timeout. Reading
// a policy would need the scope admin. So it sends an import that the API must refuse: the idle timeout is
// the longest there is, and the session ended decades ago. It is not retried, so that a wrong URL fails at once.
func (m *importer) learnPolicy(ctx context.Context) error {
	answer, err := m.post(ctx, importRequest{
		Token: rand.Text(), Policy: m.Policy, IdleTimeoutSeconds: session.MaxTimeoutSeconds, CreatedAt: time.Unix(1, 0).UTC(),
	})
	switch {
	case err != nil:
		return err
	case answer.MaxIdleTimeoutSeconds > 0:
		m.maxIdleSeconds = answer.MaxIdleTimeoutSeconds
	case answer.Code != "session_ended":
		return answer.Unexpected()
	}
	return nil
}

// send imports a whole entity, and then makes sure that no later run can import it again.
//
// Sojourn remembers an imported token only until the session's absolute deadline, so the entity
// must be gone by then. If the session has ended, that deadline is unknown, and the entity goes at once.
func (m *importer) send(ctx context.Context, e entity, ttl time.Duration) (result, error) {
	request, refused := m.request(e, ttl, m.maxIdleSeconds)
	if refused != nil {
		return *refused, nil
	}
	if m.DryRun {
		return result{outcome: Imported}, nil
	}
	answer, err := m.post(ctx, request)
	if err != nil {
		return result{}, err
	}
	deadline := answer.Session.AbsoluteExpiresAt
	switch {
	case !deadline.IsZero():
		done := result{outcome: Imported}
		if answer.Status == http.StatusOK {
			done.outcome = Repeated
		}
		if m.Remove {
			return done, m.remove(ctx, e.id)
		}
		return done, m.expireBy(ctx, e.id, deadline.Add(-clockSkew))
	case answer.Code == "session_ended" && m.CreatedField != "" && !m.Remove:
		// Its createdAt refuses every later run too. If it is merely too old, a longer policy can still take it.
		return result{outcome: Ended}, nil
	case answer.Code == "session_ended":
		return result{outcome: Ended}, m.remove(ctx, e.id)
	case answer.Code == "user_locked": // a lock ends the user's sessions, so this one must not outlast the lock
		return result{outcome: Locked}, m.remove(ctx, e.id)
	case answer.Code == "session_limit":
		return result{OverLimit, "the user has as many sessions as the policy allows"}, nil
	case answer.Code == "token_in_use", answer.Code == "invalid_request", answer.Code == "too_large":
		return result{Refused, strings.ReplaceAll(answer.Detail, e.id, "<id>")}, nil
	}
	return result{}, answer.Unexpected()
}

// importRequest is the body of POST /v1/sessions/import.
type importRequest struct {
	Token              string            `json:"token"`
	UserID             string            `json:"userId,omitempty"`
	Policy             string            `json:"policy,omitempty"`
	Attributes         json.RawMessage   `json:"attributes,omitempty"`
	Client             map[string]string `json:"client,omitempty"`
	IdleTimeoutSeconds int               `json:"idleTimeoutSeconds,omitempty"`
	CreatedAt          time.Time         `json:"createdAt,omitzero"`
}

// encodeJSON leaves <, > and & as they are, since their escapes would count towards the size limits.
func encodeJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.String(), err
}
