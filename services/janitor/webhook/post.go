package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/tracing"
	"github.com/sojourn-sessions/sojourn/internal/version"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const (
	postTimeout = 15 * time.Second
	// maxRetryAfter keeps one wrong header from silencing an endpoint until the log has dropped its events.
	maxRetryAfter = time.Hour
)

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = workers
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: postTimeout, CheckRedirect: noRedirects}
}

// secrets reads the file anew, so that a rotation needs no restart.
func (s *Sender) secrets() (secrets, error) {
	keys, err := readSecrets(s.endpoint.SecretFile)
	short := slices.ContainsFunc(keys, func(key []byte) bool { return len(key) < leastSecretBytes })
	if err == nil && !s.shortSecret.Swap(short) && short {
		s.log.Warn("a webhook's secret is shorter than 24 bytes, so signatures may be forged; replace it with a longer one", "file", s.endpoint.SecretFile)
	}
	return keys, err
}

// post sends one event, and keeps count of the outcome. late marks an event that was set aside.
func (s *Sender) post(ctx context.Context, entry *format.Entry, late bool) error {
	// The span holds neither the URL nor an error's text, because a URL may hold a secret.
	ctx, span := tracing.Tracer().Start(ctx, "postWebhook", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("sojourn.webhook", s.endpoint.Name),
		attribute.String("cloudevents.event_id", entry.Event.ID), attribute.String("cloudevents.event_type", entry.Event.Type),
	))
	defer span.End()
	if err := s.send(ctx, &entry.Event, late); err != nil {
		span.SetStatus(codes.Error, "the event was not delivered")
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.failed.Inc()
			s.postLog.Do(func() { s.log.Warn("a webhook fails", "event", entry.Event.ID, "error", err) })
		}
		return err
	}
	s.posted.Inc()
	s.accepted.Add(1)
	if int64(entry.Bytes) >= s.tooLarge.Load() {
		s.tooLarge.Store(0)
	}
	return nil
}

// send posts an event in CloudEvents' structured mode. An answer other than a 2xx is a *refusalError.
func (s *Sender) send(ctx context.Context, event *session.Event, late bool) error {
	body, err := wire.EventJSON(event)
	if err != nil {
		return err
	}
	keys, err := s.secrets()
	if err != nil {
		return err
	}
	now := time.Now()
	signatures, err := keys.sign(event.ID, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint.URL, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/cloudevents+json; charset=utf-8")
	request.Header.Set("User-Agent", "sojourn/"+version.String())
	request.Header.Set(standardwebhooks.HeaderWebhookID, event.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signatures)
	if late {
		request.Header.Set("Sojourn-Late", "true")
	}
	tracing.Inject(ctx, request.Header)

	response, err := s.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // a *url.Error would show the URL, which may hold a secret
	}
	defer response.Body.Close()
	trace.SpanFromContext(ctx).SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // frees the connection for the next post
	if response.StatusCode/100 != 2 {
		return &refusalError{status: response.StatusCode, retryAfter: retryAfter(response.Header, time.Now())}
	}
	return nil
}

// refusalError is an answer other than a 2xx.
type refusalError struct {
	status     int
	retryAfter time.Duration // zero if the answer asked for no pause
}

func (r *refusalError) Error() string { return fmt.Sprintf("it answered %d", r.status) }

// statusOf returns the status with which a post failed, or 0 if there was no answer.
func statusOf(err error) int {
	if refusal, answered := errors.AsType[*refusalError](err); answered {
		return refusal.status
	}
	return 0
}

// asksToWait reports whether the answer says that the endpoint takes no event at present.
func asksToWait(err error) bool {
	refusal, answered := errors.AsType[*refusalError](err)
	return answered && (refusal.retryAfter > 0 ||
		slices.Contains([]int{http.StatusGone, http.StatusTooManyRequests, http.StatusServiceUnavailable}, refusal.status))
}

// refusedByReceiver reports whether the receiver itself saw the post and refused it. After no answer,
// or a proxy's 502 or 504, the receiver may be down.
func refusedByReceiver(err error) bool {
	return !asksToWait(err) && !slices.Contains([]int{0, http.StatusBadGateway, http.StatusGatewayTimeout}, statusOf(err))
}

// retryAfter reads either form of the header. A date is measured from the answer's own Date, if it
// has one, because the receiver's clock may differ from ours.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	seconds, _ := strconv.ParseFloat(value, 64)
	if date, err := http.ParseTime(value); err == nil {
		if sent, err := http.ParseTime(header.Get("Date")); err == nil {
			now = sent
		}
		seconds = date.Sub(now).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
