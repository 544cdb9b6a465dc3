package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// device is one session, as its user sees it.
type device struct {
	ID                session.ID
	Name, Address     string
	SignedIn, LastUse moment
	IsCurrent         bool
}

type moment struct{ Exact, Relative string }

func momentOf(t session.Time) moment {
	at := time.UnixMilli(int64(t)).UTC()
	if time.Since(at) < time.Minute {
		return moment{at.Format(time.RFC3339), "just now"}
	}
	return moment{at.Format(time.RFC3339), humanize.Time(at)}
}

// devices shows a user their sessions, and ends those that they choose.
func (g *Gateway) devices(w http.ResponseWriter, r *http.Request) {
	v, err := g.authenticate(r)
	if err != nil {
		g.unavailable(w, r, err)
		return
	} else if !v.signedIn {
		g.signIn(w, r, v, flow{Return: devicesPath})
		return
	}
	if r.Method != http.MethodPost {
		if own, err := g.listSessions(r.Context(), v.Session.UserID); err != nil {
			g.unavailable(w, r, err)
		} else {
			g.show(w, r, devicesPage(v, own))
		}
		return
	}

	// The form names the session that it was made for, since another user may have signed in while the tab was open.
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if g.sameOrigin.Check(r) != nil || r.PostFormValue("session") != string(v.Session.ID) {
		g.show(w, r, page{
			Status: http.StatusForbidden, Title: "Nothing was changed", Links: []link{{"Show your devices", devicesPath}},
			Text: []string{"That request came from another site, or from a page of an earlier sign-in."},
		})
		return
	}
	if err := g.endDevices(context.WithoutCancel(r.Context()), v.Session, r.PostFormValue("end")); err != nil {
		g.unavailable(w, r, err)
		return
	}
	g.redirect(w, r, devicesPath)
}

// listSessions keeps to the sessions that rest on this provider. Elsewhere, the same id may be someone else's.
func (g *Gateway) listSessions(ctx context.Context, userID string) (own []*session.Session, _ error) {
	for cursor := ""; ; {
		found, next, err := g.store.List(ctx, g.Realm, userID, cursor, 100, func(s *session.Session) int { return len(s.Attributes) })
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if s.Upstream.Issuer == g.Issuer && s.Upstream.Subject == userID {
				own = append(own, &session.Session{ID: s.ID, Client: s.Client, CreatedAt: s.CreatedAt, LastSeenAt: s.LastSeenAt})
			}
		}
		if cursor = next; cursor == "" {
			return own, nil
		}
	}
}

// endDevices ends the session with the id which, or all but the current one if which is "others".
func (g *Gateway) endDevices(ctx context.Context, current *session.Session, which string) error {
	if which == "others" {
		return g.store.RevokeOtherDevices(ctx, g.app.Caller, current, now())
	}
	own, err := g.listSessions(ctx, current.UserID)
	if err != nil {
		return err
	}
	if which == string(current.ID) || !slices.ContainsFunc(own, func(s *session.Session) bool { return string(s.ID) == which }) {
		return nil
	}
	return session.KeepUnavailable(g.store.RevokeOwned(ctx, g.app.Caller, current.UserID, session.ID(which)))
}

func devicesPage(v visitor, own []*session.Session) page {
	deviceOf := func(s *session.Session) device {
		return device{
			ID: s.ID, Name: describe.Device(s.Client.UserAgent), Address: s.Client.IP,
			SignedIn: momentOf(s.CreatedAt), LastUse: momentOf(s.LastSeenAt), IsCurrent: s.ID == v.Session.ID,
		}
	}
	p := page{
		Status: http.StatusOK, Title: "Your devices", Account: v.Profile.name(v.Session.UserID), Devices: []device{deviceOf(v.Session)},
		Text: []string{"If you do not recognise a device, sign it out and change your password."},
	}
	if v.AuthTime != 0 {
		p.Text = append(p.Text, "A device that you have not used lately is not listed, but signing out all others reaches it too.")
	}
	slices.SortStableFunc(own, func(a, b *session.Session) int { return cmp.Compare(b.LastSeenAt, a.LastSeenAt) })
	for _, s := range own {
		if s.ID != v.Session.ID {
			p.Devices = append(p.Devices, deviceOf(s))
		}
	}
	return p
}
