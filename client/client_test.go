package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sojourn-sessions/sojourn/client"
)

// These tests cover what a healthy server never does. Those against a real one are in e2e/clients.

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// answering returns a client whose every request goes to answer, and a count of them.
func answering(t *testing.T, answer transport) (*client.Client, *atomic.Int32) {
	t.Helper()
	var sent atomic.Int32
	counted := transport(func(r *http.Request) (*http.Response, error) {
		sent.Add(1)
		return answer(r)
	})
	c, err := client.New(client.Config{URL: "http://127.0.0.1", APIKey: "key", Transport: counted})
	if err != nil {
		t.Fatal(err)
	}
	return c, &sent
}

func fixed(status int, header http.Header, body string) transport {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func dropped(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }

func errorOf[T any](_ T, err error) error { return err }

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, configs := range map[string][]client.Config{
		"http://host:port": {{APIKey: "k"}, {URL: "localhost:8080", APIKey: "k"}, {URL: "redis://:hunter2@localhost", APIKey: "k"}},
		"cannot have":      {{URL: "http://u:hunter2@localhost", APIKey: "k"}, {URL: "http://localhost/?a=b", APIKey: "k"}},
		"key is empty":     {{URL: "http://localhost", APIKey: " \n"}},
		"line break":       {{URL: "http://localhost", APIKey: "hunter2\nhunter2"}},
		"not both":         {{URL: "http://localhost", APIKey: "hunter2", APIKeyFile: "key"}},
		"no such file":     {{URL: "http://localhost", APIKeyFile: "testdata/absent"}},
		"negative":         {{URL: "http://localhost", APIKey: "k", Timeout: -1}},
	} {
		for _, config := range configs {
			_, err := client.New(config)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("New(%+v) = %v, want %q and no secret", config, err, want)
			}
		}
	}
}

func TestSettingsWorkAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.RequestURI + " " + r.Header.Get("Authorization"); got != "/sojourn/v1/users/a%2Fb%3F/lock Bearer key" {
			t.Errorf("the server saw %s", got)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	c, err := client.New(client.Config{URL: " " + server.URL + "/sojourn/\n", APIKey: "key\r\n"})
	if err != nil {
		t.Fatal(err)
	}
	if err := c.UnlockUser(t.Context(), "a/b?"); err != nil {
		t.Error(err)
	}
}

func TestOnlySafeCallsAreRepeated(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	for name, test := range map[string]struct {
		want int32
		call func(*client.Client) error
	}{
		"Validate":          {3, func(c *client.Client) error { return errorOf(c.Validate(ctx, "t")) }},
		"Refresh":           {3, func(c *client.Client) error { return errorOf(c.Refresh(ctx, "t")) }},
		"Logout":            {3, func(c *client.Client) error { return c.Logout(ctx, "t") }},
		"Revoke":            {3, func(c *client.Client) error { return c.Revoke(ctx, "id") }},
		"Import":            {3, func(c *client.Client) error { return errorOf(c.Import(ctx, client.ForeignSession{})) }},
		"CancelImport":      {3, func(c *client.Client) error { return c.CancelImport(ctx, "t") }},
		"Create":            {3, func(c *client.Client) error { return errorOf(c.Create(ctx, client.NewSession{})) }},
		"ReadBrowser":       {3, func(c *client.Client) error { return errorOf(c.ReadBrowser(ctx, client.BrowserRead{})) }},
		"CommitBrowser":     {3, func(c *client.Client) error { return errorOf(c.CommitBrowser(ctx, client.BrowserCommit{})) }},
		"RevokeUpstream":    {1, func(c *client.Client) error { return errorOf(c.RevokeUpstream(ctx, client.Upstream{})) }},
		"Patch":             {1, func(c *client.Client) error { return errorOf(c.Patch(ctx, "t", client.Patch{})) }},
		"Rotate":            {1, func(c *client.Client) error { return errorOf(c.Rotate(ctx, "t", 0)) }},
		"RevokeAll":         {1, func(c *client.Client) error { return errorOf(c.RevokeAll(ctx, "u")) }},
		"RevokeUserSession": {1, func(c *client.Client) error { return c.RevokeUserSession(ctx, "u", "id") }},
		"LockUser":          {1, func(c *client.Client) error { return errorOf(c.LockUser(ctx, "u", "", 0)) }},
		"UnlockUser":        {1, func(c *client.Client) error { return c.UnlockUser(ctx, "u") }},
		"EraseUser":         {1, func(c *client.Client) error { return errorOf(c.EraseUser(ctx, "u")) }},
		"UserHistory":       {3, func(c *client.Client) error { return errorOf(c.UserHistory(ctx, "u", client.HistoryQuery{})) }},
		"Pull":              {1, func(c *client.Client) error { return errorOf(c.Pull(ctx, "s", 0, 0)) }},
		"Ack":               {1, func(c *client.Client) error { return c.Ack(ctx, "s", "t") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, trouble := range []transport{dropped, fixed(502, nil, "<h1>Bad Gateway</h1>")} {
				c, sent := answering(t, trouble)
				if err := test.call(c); !errors.Is(err, client.ErrUnavailable) || sent.Load() != test.want {
					t.Errorf("got %v after %d requests, want ErrUnavailable after %d", err, sent.Load(), test.want)
				}
			}
		})
	}
}

func TestRetryAfterIsObeyedWithinTheTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			retryAfter  string
			requests    int32
			least, most time.Duration
		}{{"1", 3, 2 * time.Second, 3 * time.Second}, {"60", 1, 0, 0}} {
			c, sent := answering(t, fixed(503, http.Header{"Retry-After": {test.retryAfter}}, `{"code":"store_unavailable"}`))
			start := time.Now()
			_, err := c.Validate(t.Context(), "t")
			took := time.Since(start)
			if !errors.Is(err, client.ErrUnavailable) || sent.Load() != test.requests || took < test.least || took > test.most {
				t.Errorf("%+v: got %v after %d requests in %s", test, err, sent.Load(), took)
			}
		}
	})
}

func TestASilentServerIsUnavailableAfterTheTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, _ := answering(t, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		start := time.Now()
		_, err := c.Pull(t.Context(), "s", 0, 20*time.Second)
		if !errors.Is(err, client.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 25*time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestAnotherServersAnswerIsNoVerdict(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]transport{
		"404":      fixed(404, nil, "404 page not found"),
		"page":     fixed(200, nil, "<h1>Welcome</h1>"),
		"JSON":     fixed(200, nil, `{"id":"1","userId":"alice"}`),
		"results":  fixed(200, nil, `{"results":[{}]}`),
		"redirect": fixed(307, http.Header{"Location": {"/elsewhere"}}, ""),
	} {
		c, sent := answering(t, answer)
		errs := []error{
			errorOf(c.Validate(t.Context(), "t")),
			errorOf(c.Create(t.Context(), client.NewSession{})),
			errorOf(c.RevokeAll(t.Context(), "u")),
			errorOf(c.EraseUser(t.Context(), "u")),
			c.Logout(t.Context(), "t"),
			errorOf(c.ReadBrowser(t.Context(), client.BrowserRead{})),
			errorOf(c.CommitBrowser(t.Context(), client.BrowserCommit{})),
			errorOf(c.Import(t.Context(), client.ForeignSession{})),
		}
		for i, err := range errs {
			var foreign *client.Error
			if !errors.As(err, &foreign) || foreign.Unwrap() != nil {
				t.Errorf("%s: call %d gave %v", name, i, err)
			}
		}
		if int(sent.Load()) != len(errs) {
			t.Errorf("%s: %d calls sent %d requests", name, len(errs), sent.Load())
		}
	}
}

func TestWhatWouldChangeItsMeaningIsNotSent(t *testing.T) {
	t.Parallel()
	c, sent := answering(t, dropped)
	for i, err := range []error{
		c.RevokeUserSession(t.Context(), "alice", ""),
		c.RevokeUserSession(t.Context(), "alice", "."),
		errorOf(c.RevokeAll(t.Context(), "..")),
		c.RevokeUserSession(t.Context(), "alice", ".."),
		errorOf(c.EraseUser(t.Context(), "")),
		errorOf(c.Create(t.Context(), client.NewSession{UserID: "caf\xe9"})),
		errorOf(c.CommitBrowser(t.Context(), client.BrowserCommit{UserID: "caf\xe9"})),
		errorOf(c.Import(t.Context(), client.ForeignSession{UserID: "caf\xe9"})),
		errorOf(c.Create(t.Context(), client.NewSession{IdempotencyKey: "a key of two\nlines of text"})),
		errorOf(c.Patch(t.Context(), "t", client.Patch{Attributes: map[string]any{"f": t.Error}})),
	} {
		if !errors.Is(err, client.ErrInvalid) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	if sent.Load() != 0 {
		t.Errorf("%d requests were sent", sent.Load())
	}
}

func TestAStreamOutlastsASlowReaderButNotSilence(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, _ := answering(t, func(r *http.Request) (*http.Response, error) {
			body, server := io.Pipe()
			context.AfterFunc(r.Context(), func() { server.CloseWithError(context.Cause(r.Context())) })
			go func() {
				_, _ = io.WriteString(server, "event: ready\ndata: {}\n\n: a comment\n\nevent: a\r\ndata: {\"id\":\r\ndata:\"1\"}\r\n\r\n")
				_, _ = io.WriteString(server, "event: heartbeat\ndata: {}\n\nevent: b\ndata: {\"id\":\"2\"}\n\n")
			}()
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})
		stream, err := c.Stream(t.Context(), client.StreamFilter{})
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		var ids []string
		var last error
		for event, err := range stream.Events() {
			ids, last = append(ids, event.ID), err
			time.Sleep(time.Hour)
		}
		if strings.Join(ids, ",") != "1,2," || !errors.Is(last, client.ErrUnavailable) {
			t.Errorf("got the events %q and then %v", ids, last)
		}
	})
}

func TestConsumeOutlastsTroubleAndReportsLoss(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		answers := []transport{
			dropped,
			fixed(200, nil, `{"events":[],"ackToken":"empty"}`), fixed(204, nil, ""),
			fixed(200, nil, `{"events":[],"ackToken":"late","lost":7}`), fixed(422, nil, `{"code":"invalid_request"}`),
			fixed(404, nil, `{"code":"not_found"}`),
		}
		c, _ := answering(t, func(r *http.Request) (*http.Response, error) {
			answer := answers[0]
			answers = answers[1:]
			return answer(r)
		})
		want := []error{client.ErrUnavailable, nil, client.ErrNotAcknowledged, client.ErrNotFound}
		for batch, err := range c.Consume(t.Context(), "s", 0) {
			if !errors.Is(err, want[0]) || err == nil && batch.Lost != 7 {
				t.Errorf("got %+v and %v, want %v", batch, err, want[0])
			}
			want = want[1:]
		}
		if len(want) > 0 {
			t.Errorf("it ended before %v", want)
		}
	})
}
