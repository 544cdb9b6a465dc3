package console

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
)

// maxOtherRealms bounds the realms in which a search that has found nothing looks for a hint.
const maxOtherRealms = 20

// tokenStart finds a token within a cookie, a header or quotes, and also one that was cut short.
var tokenStart = regexp.MustCompile(`sjn_([0-9A-Za-z]{14})`)

type searchPage struct {
	Text    string // empty for a token, which no page repeats
	IsToken bool
	Hints   []hint
	CanOpen bool // the text is a valid id, though the store has no trace of it
	Visitor []timelineRow
}

type hint struct{ Realm, UserID, Difference string }

// search takes a POST, and redirects only to what it has found. So a pasted token reaches no address, and no log.
func (c *Console) search(r *request) (page, error) {
	ctx, text := r.Context(), r.PostFormValue("q")
	tidy := tidied(text)
	if tidy == "" {
		return c.backToOverview(r)
	}
	id, isToken, err := c.sessionNamedBy(ctx, r.realm, tidy)
	if err != nil {
		return page{}, err
	}
	data := searchPage{IsToken: isToken}
	if !isToken {
		data.Text, data.CanOpen = text, session.ValidateUserID(text) == nil
		if known, err := c.knows(ctx, r.realm, text); known || err != nil || data.CanOpen && r.PostFormValue("open") != "" {
			return page{Redirect: userPath(r.realm, text, "")}, err
		}
	}

	var userID string
	if id != "" {
		if userID, data.Visitor, err = c.findSession(ctx, r.realm, id); err != nil {
			return page{}, err
		}
	}
	if userID != "" && isToken {
		return page{Redirect: userPath(r.realm, userID, "", "session", string(id), "done", "token")}, nil
	} else if userID != "" {
		return page{Redirect: userPath(r.realm, userID, "", "session", string(id))}, nil
	}
	if data.Visitor == nil {
		data.Hints, err = c.findHints(ctx, r.realm, data.Text, id)
	}
	return page{Template: "search", Title: "Search", Data: data}, err
}

// tidied drops what a copy and paste adds to an id.
func tidied(text string) string {
	return norm.NFC.String(configfile.Clean(strings.Map(func(r rune) rune {
		if describe.IsInvisible(r) {
			return -1
		}
		return r
	}, text)))
}

// sessionNamedBy returns the id that a text is, or to which it leads as a token. It is empty for any other text.
func (c *Console) sessionNamedBy(ctx context.Context, realm, text string) (id session.ID, isToken bool, _ error) {
	if match := tokenStart.FindStringSubmatch(text); match != nil {
		return session.ID(match[1]), true, nil
	} else if id, ok := session.ParseID(text); ok {
		return id, false, nil
	}
	imported, err := session.ParseForeignToken(text)
	if err == nil {
		id, err = c.store.SessionOfToken(ctx, realm, imported)
	}
	return id, err == nil, session.KeepUnavailable(err)
}

// knows reports whether a realm has any trace of a user. Only a lock outlasts the time of their last revocation.
func (c *Console) knows(ctx context.Context, realm, userID string) (bool, error) {
	if session.ValidateUserID(userID) != nil {
		return false, nil
	}
	state, err := c.readUserState(ctx, realm, userID)
	if err != nil || state != (userState{}) {
		return err == nil, err
	}
	events, err := c.newestEvents(ctx, eventlog.HistoryQuery{Realm: realm, UserID: userID, Limit: 1})
	return len(events) > 0, err
}

// findSession returns a session's user or, if it is a visitor's, its timeline. It searches one partition's log for one that has ended.
func (c *Console) findSession(ctx context.Context, realm string, id session.ID) (userID string, visitor []timelineRow, _ error) {
	live, err := c.store.Get(ctx, session.Caller{Name: session.ConsoleActor, Realm: realm}, id)
	if errors.Is(err, session.ErrUnavailable) {
		return "", nil, err
	} else if err == nil && live.UserID != "" {
		return live.UserID, nil, nil
	}
	events, err := c.newestEvents(ctx, eventlog.HistoryQuery{Realm: realm, SessionID: id, Limit: eventsPerRead})
	if len(events) > 0 && events[0].UserID != "" {
		return events[0].UserID, nil, nil
	} else if len(events) == 0 && live != nil { // the log no longer has its creation
		events = []session.Event{{Type: session.Created, Time: live.CreatedAt, SessionID: id, Session: live}}
	}
	return "", appendRows(nil, events), err
}

// newestEvents goes on past empty pages.
func (c *Console) newestEvents(ctx context.Context, query eventlog.HistoryQuery) ([]session.Event, error) {
	query.NewestFirst, query.Index = true, c.monitor.index
	for {
		history, err := c.store.Log.History(ctx, query)
		if query.Cursor = history.Next; err != nil || len(history.Events) > 0 || history.Next == "" {
			return history.Events, err
		}
	}
}

// findHints returns the users whom a text may have meant. They are only offered: two ids that differ at all are two users.
func (c *Console) findHints(ctx context.Context, realm, text string, id session.ID) (hints []hint, _ error) {
	tidy := tidied(text)
	var candidates []hint
	if session.ValidateUserID(tidy) == nil {
		similar, err := c.monitor.index.SimilarUsers(ctx, realm, tidy)
		if err != nil {
			return nil, err
		}
		candidates = []hint{{realm, strings.TrimSpace(text), "without the spaces"}, {realm, tidy, "without the stray characters"}}
		for _, other := range append(similar, strings.ToLower(tidy), strings.ToUpper(tidy)) {
			candidates = append(candidates, hint{realm, other, "with other capitals"})
		}
	}
	others := slices.DeleteFunc(slices.Clone(c.realms()), func(other string) bool { return other == realm })
	for _, other := range others[:min(len(others), maxOtherRealms)] {
		candidates = append(candidates, hint{other, tidy, "in the realm " + other})
		if id == "" {
			continue
		}
		if live, err := c.store.Get(ctx, session.Caller{Name: session.ConsoleActor, Realm: other}, id); err == nil {
			candidates = append(candidates, hint{other, live.UserID, "who has that session, in the realm " + other})
		}
	}
	for _, candidate := range candidates {
		isNew := !slices.ContainsFunc(hints, func(h hint) bool { return h.Realm == candidate.Realm && h.UserID == candidate.UserID })
		if known, err := c.knows(ctx, candidate.Realm, candidate.UserID); err != nil {
			return nil, err
		} else if known && isNew {
			hints = append(hints, candidate)
		}
	}
	return hints, nil
}
