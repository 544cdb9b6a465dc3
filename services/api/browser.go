package api

import (
	"cmp"
	"context"
	"math"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const aboutLists = "\n\nIt takes 1 to 64 items, and answers each in its place. An item that fails has only `error`, and the others " +
	"go on. After a 503, send that item again, unchanged, in a list of its own."

func (s *Server) addBrowserOperations(r *router) {
	registerList[readListRequest, readList](r, operation{
		id: "readBrowsers", route: "POST /v1/browser/read", tag: "browser", scope: auth.Validate, class: validation,
		summary: "Read browsers' cookies",
		about:   "Says what the cookies of a request open, and slides that session." + aboutLists,
		example: `{"items": [{"cookies": ["sjn_3kTq9ZbX0mWc7RanExampleThatOpensNone"], "namespace": "shop"}]}`,
	}, s.readBrowser)
	// A list of commits is an ending, since it may hold a logout. Each of its other items also counts as a write.
	registerList[commitListRequest, commitList](r, operation{
		id: "commitBrowsers", route: "POST /v1/browser/commit", tag: "browser", scope: auth.Write, class: ending,
		summary: "Save, log in, renew or log out",
		about:   "Carries out what a request wants done to its session, and says what to do to the cookie." + aboutLists,
		example: `{"items": [{"intent": "login", "userId": "alice", "nonce": "a-random-secret-for-each-commit", "namespace": "shop", "set": {"shop:cart": [1, 2]}}]}`,
	}, s.commitBrowser)
	registerList[watchListRequest, watchList](r, operation{
		id: "watchBrowsers", route: "POST /v1/browser/watch", tag: "browser", scope: auth.Write, class: validation,
		summary: "Check the sessions of open connections",
		about: "Says whether a session still lives, for a connection that outlasts its request, such as a WebSocket. " +
			"It follows a change of id for five minutes." + aboutLists,
		example: `{"items": [{"sessionId": "3kTq9ZbX0mWc7R"}]}`,
	}, s.watchBrowser)
	register(r, operation{
		id: "getLifetime", route: "GET /v1/browser/lifetime", tag: "browser", scope: auth.Validate, class: write,
		summary: "Check an application's lifetime",
		about:   "Returns the timeouts that a session gets if it asks for that idle timeout. An application calls it when it starts, and in its health check.",
		codes:   map[int][]string{422: {"unknown_policy"}},
	}, s.getLifetime)
	register(r, operation{
		id: "listLabelled", route: "GET /v1/browser/labelled", tag: "browser", scope: auth.Read, inspects: true, class: write,
		summary: "Find sessions by their label",
		about:   "Returns up to 16 live sessions that a commit or an import gave this label, for a library that has noted a framework's own session id.",
	}, s.listLabelled)
}

func (in *BrowserCookies) application(caller session.Caller) browser.Application {
	return browser.Application{Caller: caller, Namespace: in.Namespace, SharedLogin: in.SharedLogin}
}

func showView(view browser.View) BrowserView {
	return BrowserView{State: view.State, Session: wire.SessionOf(view.Session), Shared: view.Shared, Visit: view.Visit.Encode()}
}

func (readItemRequest) class() class { return validation }

func (s *Server) readBrowser(ctx context.Context, caller session.Caller, item *readItemRequest) (any, error) {
	view, err := s.browsers.Read(ctx, item.application(caller), item.Cookies, or(item.Touch, true))
	if view.Visit.Hidden {
		s.hiddenLog.Do(func() {
			s.log.Info("an application was not shown another's session; if they share a login, opt in as docs/several-applications.md says",
				"caller", caller.Name, "namespace", item.Namespace)
		})
	}
	shown := &readResult{BrowserView: showView(view), Displaced: view.Displaced}
	if view.Session != nil {
		shown.Cookie = view.Visit.Cookie()
	}
	return shown, err
}

// class counts a logout among the endings, so that no flood of writes can crowd it out.
func (item commitItemRequest) class() class {
	if browser.Intent(item.Intent) == browser.Logout {
		return ending
	}
	return write
}

func (item *commitItemRequest) request() browser.Request {
	return browser.Request{
		Intent: browser.Intent(item.Intent), Nonce: item.Nonce, UserID: item.UserID, Policy: item.Policy,
		Attributes: item.Set + session.Removing(item.Remove).Without(item.Set), DropAttributes: !or(item.Carry, true),
		IdleTimeoutSeconds: int(item.IdleTimeoutSeconds), AbsoluteTimeoutSeconds: int(item.AbsoluteTimeoutSeconds),
		Label: item.Label, LifetimeSeconds: int(item.LifetimeSeconds), Passive: !or(item.Touch, true),
		Authentication: item.authentication(), ResendCookie: item.ResendCookie, IfVersion: int64(or(item.IfVersion, 0)),
		Client:  session.NewClient(item.Client.IP, item.Client.UserAgent),
		Privacy: session.NewPrivacy(cmp.Or(item.EventAttributes, "none"), item.Namespace),
	}
}

func (s *Server) visitOf(ctx context.Context, caller session.Caller, item *commitItemRequest) (browser.Visit, error) {
	if item.Visit != "" {
		return browser.ParseVisit(item.Visit)
	}
	view, err := s.browsers.Read(ctx, item.application(caller), item.Cookies, false)
	return view.Visit, err
}

func (s *Server) commitBrowser(ctx context.Context, caller session.Caller, item *commitItemRequest) (any, error) {
	request := item.request()
	if err := request.Validate(); err != nil {
		return nil, err
	}
	if err := s.store.Catalog.Remember(ctx, int(item.RememberSeconds)); err != nil {
		return nil, err
	}
	visit, err := s.visitOf(ctx, caller, item)
	if err != nil {
		return nil, err
	}
	done, err := s.browsers.Commit(ctx, item.application(caller), visit, request)
	cookie := &cookieChange{Action: done.Cookie}
	if done.Cookie == browser.Set {
		left := done.Session.AbsoluteExpiresAt.Sub(done.Session.LastSeenAt)
		cookie.Value = done.Visit.Cookie()
		cookie.MaxAge = int(math.Ceil(left.Seconds()))
		cookie.MaxAge = min(cookie.MaxAge, cmp.Or(int(item.LifetimeSeconds), cookie.MaxAge)) // the deadline is rounded up to a second
	}
	return &commitResult{Outcome: done.Outcome, Reason: done.Reason, Cookie: cookie, Omitted: done.Omitted, BrowserView: showView(done.View)}, err
}
