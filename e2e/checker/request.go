package checker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

const (
	evictPolicy, rejectPolicy = "evict", "reject"
	longestGrace              = 300
	lockReason, erasureNote   = "checker", "asked"
	// patience is far beyond the 3 s in which the API promises an answer, so a busy machine is no fault.
	patience = 15 * time.Second
)

// errNoAnswer marks a request whose connection failed, as when its API was killed.
var errNoAnswer = errors.New("no answer")

type object = map[string]any

type request struct {
	method, path string
	token        string
	key          string // the Idempotency-Key
	ifVersion    int
	body         any
}

type sessionBody struct {
	ID         string         `json:"id"`
	UserID     string         `json:"userId"`
	Realm      string         `json:"realm"` // the release does not show it
	Version    int            `json:"version"`
	Spare      bool           `json:"spare"`
	Attributes map[string]int `json:"attributes"`
	Idle       int            `json:"idleTimeoutSeconds"`
}

var fieldNames = [len(Fields{})]string{"a", "b", "c"}

// view is the zero View for a session that is not the user's, which no model accepts.
func (s sessionBody) view(h *history, policyIdle int) View {
	if s.UserID != h.userID || cmp.Or(s.Realm, session.DefaultRealm) != h.realm.name {
		return View{}
	}
	v := View{Label: s.Attributes["label"], Version: s.Version, Cart: s.Attributes["cart"], Cut: policyIdle - s.Idle}
	if h.browser {
		v.Version = 0
	}
	for i, name := range fieldNames {
		v.Fields[i] = s.Attributes[name]
	}
	return v
}

// answerBody is the union of the answers that the load gets.
type answerBody struct {
	sessionBody
	Code     string          `json:"code"`
	Token    string          `json:"token"`
	Session  *sessionBody    `json:"session"`
	Carried  bool            `json:"carried"`
	Revoked  int             `json:"revoked"`
	Sessions []sessionBody   `json:"sessions"`
	Results  []browserResult `json:"results"`

	late  bool
	visit string
}

func (a answerBody) output(status int, h *history, policyIdle int) Output {
	out := Output{
		Status: status, Ended: a.Code == "session_ended", Late: a.late, Visit: a.visit,
		Token: a.Token, Carried: a.Carried, Revoked: a.Revoked, Session: a.view(h, policyIdle),
	}
	if a.Session != nil {
		out.ID, out.Spare, out.Session = a.Session.ID, a.Session.Spare, a.Session.view(h, policyIdle)
	}
	for _, s := range a.Sessions {
		out.Listed = append(out.Listed, s.view(h, policyIdle))
	}
	return out
}

func (in Input) request(userID string, policyIdle int) request {
	r := in.requestWithToken(userID, policyIdle)
	if in.ByID {
		token, _ := session.ParseToken(in.Token)
		r.path, r.token = "/v1/sessions/"+string(token.ID()), ""
	}
	return r
}

func (in Input) requestWithToken(userID string, policyIdle int) request {
	userPath := "/v1/users/" + userID
	switch in.Kind {
	case Create, Import:
		return in.login(userID)
	case Read:
		return browserRequest("read", object{"cookies": []string{in.Token}})
	case Save, Login, Renew, BrowserLogout:
		return in.commit(userID)
	case SetTimeout:
		return request{method: http.MethodPatch, path: "/v1/session", token: in.Token, body: object{"idleTimeoutSeconds": policyIdle - in.Cut}}
	case Refresh:
		return request{method: http.MethodPost, path: "/v1/session/refresh", token: in.Token}
	case Patch:
		body := object{"attributes": object{fieldNames[in.Field]: in.Value}}
		return request{method: http.MethodPatch, path: "/v1/session", token: in.Token, ifVersion: in.IfVersion, body: body}
	case Rotate:
		body := object{"graceSeconds": 0}
		if in.Grace {
			body["graceSeconds"] = longestGrace
		}
		return request{method: http.MethodPost, path: "/v1/session/rotate", token: in.Token, body: body}
	case Logout:
		return request{method: http.MethodDelete, path: "/v1/session", token: in.Token}
	case List:
		return request{method: http.MethodGet, path: userPath + "/sessions"}
	case RevokeAll:
		return request{method: http.MethodDelete, path: userPath + "/sessions"}
	case Lock:
		return request{method: http.MethodPut, path: userPath + "/lock", body: object{"reason": lockReason}}
	case Erase:
		return request{method: http.MethodDelete, path: userPath + "?note=" + erasureNote}
	case Unlock:
		return request{method: http.MethodDelete, path: userPath + "/lock"}
	default:
		return request{method: http.MethodGet, path: "/v1/session", token: in.Token}
	}
}

func (in Input) policy() string {
	if in.Reject {
		return rejectPolicy
	}
	return evictPolicy
}

func (in Input) login(userID string) request {
	body := object{"userId": userID, "policy": in.policy(), "attributes": object{"label": in.Label}}
	body["client"] = object{"ip": "192.0.2.1", "userAgent": "checker"}
	switch {
	case in.Kind == Import:
		body["token"] = in.Token
		return request{method: http.MethodPost, path: "/v1/sessions/import", body: body}
	case in.Visitor != nil:
		body["replaces"] = in.Visitor.token
	case in.Token != "":
		body["replaces"] = in.Token
	}
	if in.RequireReplaced {
		body["requireReplaced"] = true
	}
	return request{method: http.MethodPost, path: "/v1/sessions", key: in.Key, body: body}
}

// ask makes one request in a realm, and notes an answer that is not well formed.
func (l *Load) ask(in realm, api int, r request) (status int, answer answerBody) {
	status, err := l.send(l.config.APIs[api%len(l.config.APIs)], in.key, r, &answer)
	if err == nil && len(answer.Results) > 0 {
		status, answer, err = answer.Results[0].asAnswer()
	}
	l.note(err)
	return status, answer
}

// send makes one request and decodes a success or a conflict into result.
func (l *Load) send(api, key string, r request, result any) (status int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	req, err := r.build(ctx, api, key)
	if err != nil {
		return 0, err
	}
	var body []byte
	resp, err := l.http.Do(req)
	if err == nil {
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return 0, fmt.Errorf("%s %s hung for %s", r.method, r.path, patience)
	case err != nil:
		return 0, fmt.Errorf("%w: %w", errNoAnswer, err)
	case resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated || resp.StatusCode == http.StatusConflict:
		return resp.StatusCode, json.Unmarshal(body, result)
	case resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get("Retry-After") == "":
		return resp.StatusCode, fmt.Errorf("%s %s gave 503 without Retry-After", r.method, r.path)
	default:
		return resp.StatusCode, nil
	}
}

func (r request) build(ctx context.Context, api, key string) (*http.Request, error) {
	var body []byte
	var err error
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, api+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	if r.token != "" {
		req.Header.Set("Session-Token", r.token)
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	if r.ifVersion != 0 {
		req.Header.Set("If-Match", strconv.Quote(strconv.Itoa(r.ifVersion)))
	}
	return req, nil
}
