package api

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const aboutLists = "\n\nIt takes 1 to 64 items, and answers each in its place. An item that fails has only `error`, and the others " +
	"go on. After a 503, send that item again, unchanged, in a list of its own."

func (s *Server) addBrowserOperations(r *router) {
	reads := &itemList[readItemRequest, readResult]{
		Server: s, operation: "readBrowsers", decoder: itemDecoder[readItemRequest](r), serve: s.readBrowser,
		classOf: func(*readItemRequest) class { return validation },
		failed:  func(p *Problem) readResult { return readResult{Error: p} },
	}
	register(r, operation{
		id: reads.operation, route: "POST /v1/browser/read", tag: "browser", scope: auth.Validate, takesList: true,
		summary: "Read browsers' cookies",
		about:   "Says what the cookies of a request open, and slides that session." + aboutLists,
		example: `{"items": [{"cookies": ["sjn_3kTq9ZbX0mWc7RanExampleThatOpensNone"], "namespace": "shop"}]}`,
	}, func(ctx context.Context, _ *struct{ Body readListRequest }) (*output[readList], error) {
		results, err := reads.answer(ctx)
		return result(readList{results}, err)
	})

	commits := &itemList[commitItemRequest, commitResult]{
		Server: s, operation: "commitBrowsers", decoder: itemDecoder[commitItemRequest](r), serve: s.commitBrowser,
		classOf: (*commitItemRequest).class,
		failed:  func(p *Problem) commitResult { return commitResult{Error: p} },
	}
	register(r, operation{
		id: commits.operation, route: "POST /v1/browser/commit", tag: "browser", scope: auth.Write, takesList: true,
		summary: "Save, log in, renew or log out",
		about:   "Carries out what a request wants done to its session, and says what to do to the cookie." + aboutLists,
		example: `{"items": [{"intent": "login", "userId": "alice", "nonce": "a-random-secret-for-each-commit", "namespace": "shop", "set": {"shop:cart": [1, 2]}}]}`,
	}, func(ctx context.Context, _ *struct{ Body commitListRequest }) (*output[commitList], error) {
		results, err := commits.answer(ctx)
		return result(commitList{results}, err)
	})
	s.addWatchOperation(r)
	s.addLifetimeOperation(r)
	s.addLabelOperation(r)
}

func (in *BrowserCookies) application(ctx context.Context) browser.Application {
	return browser.Application{Caller: callerOf(ctx), Namespace: in.Namespace, SharedLogin: in.SharedLogin}
}

func showView(view browser.View) BrowserView {
	return BrowserView{State: view.State, Session: wire.SessionOf(view.Session), Shared: view.Shared, Visit: view.Visit.Encode()}
}

func (s *Server) readBrowser(ctx context.Context, item *readItemRequest) (readResult, error) {
	view, err := s.browsers.Read(ctx, item.application(ctx), item.Cookies, or(item.Touch, true))
	if view.Visit.Hidden {
		s.hiddenLog.Do(func() {
			s.log.Info("an application was not shown another's session; if they share a login, opt in as docs/several-applications.md says",
				"caller", callerOf(ctx).Name, "namespace", item.Namespace)
		})
	}
	shown := readResult{BrowserView: showView(view), Displaced: view.Displaced}
	if view.Session != nil {
		shown.Cookie = view.Visit.Cookie()
	}
	return shown, err
}

// class gives a logout a place among the endings, so that no flood of writes can crowd it out.
func (item *commitItemRequest) class() class {
	if browser.Intent(item.Intent) == browser.Logout {
		return ending
	}
	return write
}

// The most that a session records of a browser, which must not choose how much memory it takes.
const maxIPBytes, maxAgentBytes = 255, 512

func cutText(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

func (item *commitItemRequest) request() browser.Request {
	return browser.Request{
		Intent: browser.Intent(item.Intent), Nonce: item.Nonce, UserID: item.UserID, Policy: item.Policy,
		Attributes: item.Set + session.Removing(item.Remove).Without(item.Set), DropAttributes: !or(item.Carry, true),
		IdleTimeoutSeconds: int(item.IdleTimeoutSeconds), AbsoluteTimeoutSeconds: int(item.AbsoluteTimeoutSeconds),
		Label: item.Label, LifetimeSeconds: int(item.LifetimeSeconds), Passive: !or(item.Touch, true),
		Authentication: item.authentication(), ResendCookie: item.ResendCookie, IfVersion: int64(item.IfVersion),
		Client:  session.Client{IP: cutText(item.Client.IP, maxIPBytes), UserAgent: cutText(item.Client.UserAgent, maxAgentBytes)},
		Privacy: session.NewPrivacy(cmp.Or(item.EventAttributes, "none"), item.Namespace),
	}
}

func (s *Server) visitOf(ctx context.Context, item *commitItemRequest) (browser.Visit, error) {
	if item.Visit != "" {
		return browser.ParseVisit(item.Visit)
	}
	view, err := s.browsers.Read(ctx, item.application(ctx), item.Cookies, false)
	return view.Visit, err
}

func (s *Server) commitBrowser(ctx context.Context, item *commitItemRequest) (commitResult, error) {
	request := item.request()
	if err := request.Validate(); err != nil {
		return commitResult{}, err
	}
	if err := s.store.Catalog.Remember(ctx, int(item.RememberSeconds)); err != nil {
		return commitResult{}, err
	}
	visit, err := s.visitOf(ctx, item)
	if err != nil {
		return commitResult{}, err
	}
	done, err := s.browsers.Commit(ctx, item.application(ctx), visit, request)
	cookie := &cookieChange{Action: done.Cookie}
	if done.Cookie == browser.Set {
		left := done.Session.AbsoluteExpiresAt.Sub(done.Session.LastSeenAt)
		cookie.Value, cookie.MaxAge = done.Visit.Cookie(), int(math.Ceil(left.Seconds()))
		cookie.MaxAge = min(cookie.MaxAge, cmp.Or(int(item.LifetimeSeconds), cookie.MaxAge)) // the deadline is rounded up to a second
	}
	return commitResult{Outcome: done.Outcome, Reason: done.Reason, Cookie: cookie, Omitted: done.Omitted, BrowserView: showView(done.View)}, err
}
