package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxAttempts    = 3
	maxTokenLength = 512 // of an imported token
)

type request struct {
	method     string
	path       []string // the segments after /v1, unescaped
	query      url.Values
	header     http.Header
	body       any
	repeatable bool          // safe to retry; a GET always is
	remarked   bool          // the operation takes an operator and a note
	wait       time.Duration // how long a long poll may take, on top of the timeout
	// errorInBody, if set, looks for an error inside a successful answer.
	errorInBody func(body []byte) error
}

func path(segments ...string) []string { return segments }

func tokenHeader(token string) http.Header {
	return http.Header{"Session-Token": {sanitizeToken(token)}}
}

// sanitizeToken replaces a malformed token by a placeholder that is valid in a header and names no
// session. Any cookie that a browser sends then gets the same answer as an unknown token.
func sanitizeToken(token string) string {
	if token == "" || len(token) > maxTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "malformed"
	}
	return token
}

// falseIf returns the value of an optional field whose default is true.
func falseIf(condition bool) *bool {
	if condition {
		return new(bool)
	}
	return nil
}

// fetch returns the JSON answer to a request.
func fetch[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer, none T
	status, body, err := c.send(ctx, r)
	if err != nil {
		return none, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return none, fmt.Errorf("%w: %w", &Error{Status: status}, err)
	}
	return answer, nil
}

// sendNoContent sends a request whose success is a 204.
func (c *Client) sendNoContent(ctx context.Context, r request) error {
	status, _, err := c.send(ctx, r)
	if err == nil && status != http.StatusNoContent {
		return &Error{Status: status}
	}
	return err
}

func (c *Client) send(ctx context.Context, r request) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout+r.wait)
	defer cancel()
	deadline, _ := ctx.Deadline()
	repeatable := r.repeatable || r.method == http.MethodGet
	for attempt := 1; ; attempt++ {
		status, body, err = c.sendOnce(ctx, r)
		if !repeatable || attempt == maxAttempts || !errors.Is(err, ErrUnavailable) {
			return status, body, err
		}
		delay := retryDelay(err, time.Duration(attempt)*50*time.Millisecond)
		if delay > time.Until(deadline) || !sleep(ctx, delay) {
			return status, body, err
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, r request) (int, []byte, error) {
	response, err := c.open(ctx, r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, nil, unavailable(err)
	}
	if r.errorInBody != nil {
		err = r.errorInBody(body)
	}
	return response.StatusCode, body, err
}

// open returns a successful answer, whose body the caller must close.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	outgoing, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return nil, unavailable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, readError(response)
	}
	return response, nil
}

func (c *Client) build(ctx context.Context, r request) (*http.Request, error) {
	var address strings.Builder
	address.WriteString(c.base + "/v1")
	for _, segment := range r.path {
		// A proxy that normalizes paths would turn these segments into another operation.
		if segment == "" || segment == "." || segment == ".." {
			return nil, invalid(`an id or name cannot be empty, "." or ".."`)
		}
		address.WriteString("/" + url.PathEscape(segment))
	}
	query := r.query
	if r.remarked {
		query = url.Values{}
		maps.Copy(query, r.query)
		maps.Copy(query, c.remark)
	}
	if len(query) > 0 {
		address.WriteString("?" + query.Encode())
	}

	var body bytes.Buffer
	header := http.Header{"Authorization": {"Bearer " + c.key.current()}}
	maps.Copy(header, r.header)
	if r.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false) // escapes would count against the size limit
		if err := encoder.Encode(r.body); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		header.Set("Content-Type", "application/json")
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address.String(), &body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	outgoing.Header = header
	return outgoing, nil
}

// retryDelay is the longer of minimum and the server's Retry-After, plus up to half as much again.
func retryDelay(err error, minimum time.Duration) time.Duration {
	var answer *Error
	if errors.As(err, &answer) {
		minimum = max(minimum, answer.RetryAfter)
	}
	return minimum + rand.N(minimum/2) //nolint:gosec // only jitter
}

// sleep reports whether the truncated delay passed before ctx ended.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// seconds rounds away from zero, so that a short duration never turns into "none given".
func seconds(d time.Duration) int64 {
	return int64(math.Copysign(math.Ceil(d.Abs().Seconds()), d.Seconds()))
}
