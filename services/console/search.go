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

const (
	// maxOtherRealms bounds the realms in which a search that has found nothing looks for a hint.
	maxOtherRealms = 20
	// maxTokens bounds the tokens of each kind that one search looks up.
	maxTokens = 16
)

var (
	// tokenStart finds a token within a cookie, a header or quotes, and also one that was cut short.
	tokenStart  = regexp.MustCompile(`sjn_([0-9A-Za-z]{14})`)
	mailAddress = regexp.MustCompile(`^[^\s@=;]+@[^\s@=;]+\.\pL+$`)
)

type searchPage struct {
	Text    string // empty if it may hold a token, which no page repeats
	IsToken bool   // it certainly does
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
	ids, isToken, err := c.sessionsNamedBy(ctx, r.realm, tidy)
	if isToken {
		// As a user's id, a token would reach Redis and its slow log. But a user may have chosen
		// such an id in order to hide, and the index can tell without sending it.
		if similar, _ := c.monitor.index.SimilarUsers(ctx, r.realm, text); !slices.Contains(similar, text) {
			text = ""
		}
	}
	// A user is found even if the lookup of tokens has failed, which asks other partitions.
	if known, err := c.knows(ctx, r.realm, text); known || err != nil {
		return page{Redirect: userPath(r.realm, text, "")}, err
	}
	if err != nil {
		return page{}, err
	}
	data := searchPage{IsToken: isToken, CanOpen: session.ValidateUserID(text) == nil}
	if data.CanOpen && r.PostFormValue("open") != "" {
		return page{Redirect: userPath(r.realm, text, "")}, nil
	}
	// Another system's token that the realm does not know looks like any long id.
	if len(foreignTokensIn(tidy)) == 0 || mailAddress.MatchString(tidy) {
		data.Text = text
	}

	for _, id := range ids {
		userID, visitor, err := c.findSession(ctx, r.realm, id)
		switch {
		case err != nil:
			return page{}, err
		case userID != "" && isToken:
			return page{Redirect: userPath(r.realm, userID, "", "session", string(id), "done", r.outcomeSeal(userID).Sign("token"))}, nil
		case userID != "":
			return page{Redirect: userPath(r.realm, userID, "", "session", string(id))}, nil
		case visitor != nil:
			data.Visitor = visitor
		}
	}
	if data.Visitor == nil {
		data.Hints, err = c.findHints(ctx, r.realm, text, ids)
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

// sessionsNamedBy returns the id that a text is, or those to which the tokens in it lead.
func (c *Console) sessionsNamedBy(ctx context.Context, realm, text string) (ids []session.ID, isToken bool, _ error) {
	if id, ok := session.ParseID(strings.TrimRight(text, ".,;")); ok {
		return []session.ID{id}, false, nil
	}
	for _, match := range tokenStart.FindAllStringSubmatch(text, maxTokens) {
		ids = append(ids, session.ID(match[1]))
	}
	for _, token := range foreignTokensIn(text) {
		for _, realm := range append(c.otherRealms(realm), realm) {
			id, err := c.store.SessionOfToken(ctx, realm, token)
			if errors.Is(err, session.ErrUnavailable) {
				return nil, len(ids) > 0, err
			} else if err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids, len(ids) > 0, nil
}

// foreignTokensIn returns each word of a text, and each cookie's value, that could have been imported.
func foreignTokensIn(text string) (tokens []session.Token) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`",;\`, r) }) {
		word = strings.Trim(word, "'")
		_, value, _ := strings.Cut(word, "=")
		for _, candidate := range []string{value, word} {
			if token, err := session.ParseForeignToken(candidate); err == nil && len(tokens) < maxTokens {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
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

// otherRealms lists those in which to look for a hint.
func (c *Console) otherRealms(realm string) []string {
	others := slices.DeleteFunc(slices.Clone(c.realms()), func(other string) bool { return other == realm })
	return others[:min(len(others), maxOtherRealms)]
}

// findHints returns the users whom a text may have meant. They are only offered: two ids that differ at all are two users.
func (c *Console) findHints(ctx context.Context, realm, text string, ids []session.ID) (hints []hint, _ error) {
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
	for _, other := range c.otherRealms(realm) {
		candidates = append(candidates, hint{other, tidy, "in the realm " + other}, hint{other, strings.ToLower(tidy), "with other capitals, in the realm " + other})
		for _, id := range ids {
			if userID, _, err := c.findSession(ctx, other, id); err == nil {
				candidates = append(candidates, hint{other, userID, "whose session that is, in the realm " + other})
			}
		}
	}
	for i, candidate := range candidates {
		if slices.ContainsFunc(candidates[:i], func(h hint) bool { return h.Realm == candidate.Realm && h.UserID == candidate.UserID }) {
			continue
		}
		if known, err := c.knows(ctx, candidate.Realm, candidate.UserID); err != nil {
			return nil, err
		} else if known {
			hints = append(hints, candidate)
		}
	}
	return hints, nil
}
