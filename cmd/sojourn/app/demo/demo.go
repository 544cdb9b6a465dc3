// Package demo makes up the traffic of `sojourn dev --demo`. It keeps to realms and policies whose names begin with demo-.
package demo

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// maxBrowsers bounds those that the demo goes on using. It leaves the others to time out.
const maxBrowsers = 60

// site is one made-up application, with its users.
type site struct {
	realm, userFormat string
	users             int
	pace              time.Duration // the usual time between two of its users' steps
	policy            session.Policy
	issuer            string // of its single sign-on, if it has one

	store    *store.Store
	random   *rand.Rand
	browsers []store.Created
}

// Run sends traffic until ctx ends. The timeouts are short, so that sessions soon expire too.
func Run(ctx context.Context, sessions *store.Store, log *slog.Logger) {
	for !sessions.Opened() && pause.For(ctx, 50*time.Millisecond) {
	}
	for _, s := range []*site{
		{realm: "demo-shop", userFormat: "customer-1%03d", users: 200, pace: 120 * time.Millisecond, policy: policy("demo-shop", 90, 420, 3)},
		{realm: "demo-staff", userFormat: "staff-%02d@example.com", users: 15, pace: time.Second, policy: policy("demo-staff", 180, 600, 2), issuer: "https://id.example.com"},
	} {
		s.store, s.random = sessions, rand.New(rand.NewPCG(rand.Uint64(), 0)) //nolint:gosec // it is made-up traffic
		go s.run(ctx, log)
	}
}

func policy(name string, idleSeconds, absoluteSeconds, maxSessions int) session.Policy {
	p := session.DefaultPolicy(name)
	p.IdleTimeoutSeconds, p.AbsoluteTimeoutSeconds, p.MaxSessionsPerUser = idleSeconds, absoluteSeconds, maxSessions
	return p
}

func (s *site) run(ctx context.Context, log *slog.Logger) {
	if err := s.store.Catalog.PutPolicy(ctx, s.policy); err != nil && ctx.Err() == nil {
		log.Warn("the demo cannot store its policy", "error", err)
	}
	go s.subscribe(ctx)
	// A refusal, such as a locked user's login, is part of the traffic. The store reports an outage itself.
	for _, step := range steps { // so that each page has something to show at once
		_ = s.logIn(ctx)
		_ = s.logIn(ctx)
		_ = step.take(s, ctx)
	}
	for {
		wave := 1 + 0.45*math.Sin(float64(time.Now().Unix())/50)
		if !pause.For(ctx, time.Duration(s.random.ExpFloat64()*float64(s.pace)/wave)) {
			return
		}
		for n, i := s.random.IntN(1000), 0; n >= 0; i++ {
			if n -= steps[i].perThousand; n < 0 {
				_ = steps[i].take(s, ctx)
			}
		}
	}
}

var steps = []struct {
	perThousand int
	take        func(*site, context.Context) error
}{
	{1, (*site).unlock}, {300, (*site).logIn}, {430, (*site).browse}, {120, (*site).save},
	{132, (*site).logOut}, {9, (*site).endDevice}, {5, (*site).endAll}, {3, (*site).lock},
}

func pick[T any](s *site, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *site) caller() session.Caller { return session.Caller{Name: s.realm, Realm: s.realm} }

func (s *site) support(notes ...string) session.Caller {
	note := fmt.Sprintf("Ticket %d: %s", 4000+s.random.IntN(1000), pick(s, notes...))
	return session.Caller{Name: session.ConsoleActor, Realm: s.realm, Remark: session.Remark{Operator: "support@example.com", Note: note}}
}

var userAgents = []string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Safari/605.1.15",
	"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36",
	"Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36 Edg/141.0.0.0",
}

// logIn gives each user a few devices of their own, at addresses that are reserved for examples.
func (s *site) logIn(ctx context.Context) error {
	user, device := s.random.IntN(s.users), s.random.IntN(3)
	login := store.Login{
		UserID: fmt.Sprintf(s.userFormat, user), Policy: s.policy, Attributes: session.Setting("language", pick(s, "en", "de", "ja")),
		Client: session.NewClient(fmt.Sprintf("%s.%d", []string{"203.0.113", "198.51.100", "192.0.2"}[device], user+10), userAgents[(user+device)%len(userAgents)]),
	}
	login.Origin.Application, login.Origin.AuthMethods = s.realm, pick(s, []string{"pwd"}, []string{"pwd"}, []string{"pwd", "otp"}, []string{"hwk"})
	if s.issuer != "" {
		login.Origin.Upstream = session.Upstream{Issuer: s.issuer, Subject: login.UserID}
	}
	created, err := s.store.Create(ctx, s.caller(), login)
	if err == nil {
		s.browsers = append(s.browsers[max(0, len(s.browsers)-maxBrowsers):], created)
	}
	return err
}

// withBrowser does something in one of the browsers, and forgets that if its session is over.
func (s *site) withBrowser(ends bool, do func(browser store.Created) error) error {
	if len(s.browsers) == 0 {
		return nil
	}
	i := s.random.IntN(len(s.browsers))
	err := do(s.browsers[i])
	if ends || err != nil {
		s.browsers = slices.Delete(s.browsers, i, i+1)
	}
	return err
}

func (s *site) browse(ctx context.Context) error {
	return s.withBrowser(false, func(b store.Created) error {
		_, err := s.store.Validate(ctx, s.caller(), b.Token, true)
		return err
	})
}

func (s *site) save(ctx context.Context) error {
	return s.withBrowser(false, func(b store.Created) error {
		_, err := s.store.Patch(ctx, s.caller(), b.Token, store.Change{Attributes: session.Setting("lastPage", pick(s, "/orders", "/search", "/settings"))})
		return err
	})
}

func (s *site) logOut(ctx context.Context) error {
	return s.withBrowser(true, func(b store.Created) error {
		_, err := s.store.Logout(ctx, s.caller(), b.Token)
		return err
	})
}

func (s *site) endDevice(ctx context.Context) error {
	return s.withBrowser(true, func(b store.Created) error {
		return s.store.Revoke(ctx, s.support("lost their phone", "left signed in at a library"), b.Session.ID)
	})
}

func (s *site) endAll(ctx context.Context) (err error) {
	return s.withBrowser(true, func(b store.Created) error {
		if s.issuer != "" {
			_, err = s.store.RevokeUpstream(ctx, s.caller(), b.Session.Upstream, 0)
			return err
		}
		caller := s.caller()
		caller.Note = "The password was changed"
		_, err = s.store.RevokeUser(ctx, caller, b.Session.UserID, "")
		return err
	})
}

func (s *site) lock(ctx context.Context) error {
	return s.withBrowser(true, func(b store.Created) error {
		caller := s.support("the account may have been taken over", "a chargeback is under review")
		_, err := s.store.Lock(ctx, caller, b.Session.UserID, caller.Note, pick(s, 15*time.Minute, 5*time.Minute))
		return err
	})
}

func (s *site) unlock(ctx context.Context) error {
	locks, _, err := s.store.Locks(ctx, s.realm, "", 100)
	if len(locks) < 2 {
		return err
	}
	return s.store.Unlock(ctx, s.support("they have proved who they are"), locks[len(locks)-1].UserID, nil)
}
