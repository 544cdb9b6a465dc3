package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const devicesPerPage = 20

type device struct {
	*session.Session
	Name, SignIn   string
	AttributeNames []string
}

func deviceOf(s *session.Session) device {
	return device{s, describe.Device(s.Client.UserAgent), describe.SignIn(s), wire.SessionOf(s).Attributes.Names()}
}

// CanBeProlonged reports whether use would move the session's end by more than a moment.
func (d device) CanBeProlonged() bool { return d.AbsoluteExpiresAt.Sub(d.ExpiresAt) > time.Minute }

type userPage struct {
	UserID      string
	Sought      session.ID // the session that was searched for
	Done        string     // what the last action did
	Now         session.Time
	Lock        *session.Lock
	Devices     []device
	MoreDevices string // a cursor
	timeline
	IsLaterPage bool
}

// userID returns the user whom a request's address names.
func (r *request) userID() (string, error) {
	userID := r.URL.Query().Get("id")
	return userID, session.ValidateUserID(userID)
}

func (c *Console) user(r *request) (page, error) {
	userID, err := r.userID()
	if err != nil {
		return page{}, err
	}
	ctx, devicesCursor, eventsCursor := r.Context(), r.FormValue("devices"), r.FormValue("events")
	outcome, _ := r.outcomeSeal(userID).Verify(r.FormValue("done"))
	data := userPage{
		UserID: userID, Sought: session.ID(r.FormValue("session")), Done: outcomes[outcome],
		Now: session.TimeOf(time.Now()), IsLaterPage: devicesCursor+eventsCursor != "",
	}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		data.Lock, err = c.readLock(ctx, r.realm, userID)
		return err
	})
	reads.Go(func() (err error) {
		data.timeline, err = c.readTimeline(ctx, r.realm, userID, eventsCursor)
		return err
	})
	sessions, next, err := c.listSessions(ctx, r.realm, userID, devicesCursor, devicesPerPage)
	for _, s := range sessions {
		data.Devices = append(data.Devices, deviceOf(s))
	}
	data.MoreDevices = next
	err = cmp.Or(err, reads.Wait())
	if err == nil && data.Sought != "" {
		err = c.markSought(ctx, r.realm, userID, data.Sought, &data.timeline)
	}
	return page{Template: "user", Title: describe.ID(userID), Data: &data}, err
}

func (c *Console) listSessions(ctx context.Context, realm, userID, cursor string, limit int) ([]*session.Session, string, error) {
	return c.store.List(ctx, realm, userID, cursor, limit, func(s *session.Session) int { return len(s.Attributes) + 2048 })
}

// readLock returns nil if the user is not locked.
func (c *Console) readLock(ctx context.Context, realm, userID string) (*session.Lock, error) {
	lock, err := c.store.GetLock(ctx, realm, userID)
	return lock, session.KeepUnavailable(err)
}

var errSessionGone = &problem{http.StatusNotFound, "That session has ended", "Or it has a new id. Open the user's page again to see their devices."}

// readDevice returns the live session that a request names, if it is that user's.
func (c *Console) readDevice(r *request, userID string) (device, error) {
	id, ok := session.ParseID(r.URL.Query().Get("session"))
	if !ok {
		return device{}, errSessionGone
	}
	found, err := c.store.Get(r.Context(), r.caller(), id)
	if errors.Is(err, session.ErrUnavailable) {
		return device{}, err
	} else if err != nil || found.UserID != userID {
		return device{}, errSessionGone
	}
	return deviceOf(found), nil
}

// values shows one session's attributes. It takes a POST, so that no link can make someone look, and it logs who did.
func (c *Console) values(r *request) (page, error) {
	userID, err := r.userID()
	if err = cmp.Or(r.requireActor(), err); err != nil {
		return page{}, err
	} else if !r.isOfThisSignIn() {
		return page{}, errOldTab
	}
	found, err := c.readDevice(r, userID)
	if err != nil {
		return page{}, err
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(wire.SessionOf(found.Session).Attributes.AppendJSON(nil), &values); err != nil {
		return page{}, err
	}
	c.log.Warn("showing a session's values", "operator", r.staff.Name, "realm", r.realm, "session", found.ID)
	return page{Template: "values", Title: "Session data", Data: struct {
		Device device
		Values map[string]json.RawMessage
	}{found, values}}, nil
}
