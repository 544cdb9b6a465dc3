package checker

import (
	"encoding/json"
	"fmt"
	"net/http"
)

func browserRequest(operation string, item object) request {
	return request{method: http.MethodPost, path: "/v1/browser/" + operation, body: object{"items": []object{item}}}
}

// commitRequest asks for events with values, so that the log can be replayed.
func commitRequest(intent, nonce string, item object) request {
	item["intent"], item["nonce"], item["eventAttributes"] = intent, nonce, "all"
	return browserRequest("commit", item)
}

func (in Input) commit(userID string) request {
	item := object{}
	if in.Visitor != nil {
		item["cookies"] = []string{in.Visitor.token}
	} else if in.Visit != "" {
		item["visit"] = in.Visit
	}
	switch in.Kind {
	case Save:
		item["set"] = object{fieldNames[in.Field]: in.Value}
		return commitRequest("save", in.Key, item)
	case Login:
		item["userId"], item["policy"], item["set"] = userID, in.policy(), object{"label": in.Label}
		return commitRequest("login", in.Key, item)
	case Renew:
		item["set"] = object{"label": in.Label}
		return commitRequest("renew", in.Key, item)
	default:
		return commitRequest("logout", in.Key, item)
	}
}

// browserResult is the result of a read or a commit.
type browserResult struct {
	Error           *struct{ Status int }
	State, Visit    string
	Outcome, Reason string
	Cookie          json.RawMessage // a read's is a string
	Session         *sessionBody
}

// asAnswer restates the result in the statuses of the other operations, so that one Output serves both:
//
//	200  a read finds a session, or a commit is saved and keeps the cookie
//	201  saved, and the cookie is set
//	204  saved, and the cookie is cleared
//	404  a read finds none, or a commit is dropped
//	403  refused for a lock
//	409  refused for the limit, or because its session has ended
func (r browserResult) asAnswer() (status int, answer answerBody, err error) {
	switch {
	case r.Error != nil:
		return r.Error.Status, answerBody{}, nil
	case r.Outcome == "" && r.State == "user":
		return http.StatusOK, answerBody{Session: r.Session, visit: r.Visit}, nil
	case r.Outcome == "" && (r.State == "late" || r.State == "none"):
		return http.StatusNotFound, answerBody{Session: r.Session, visit: r.Visit, late: r.State == "late"}, nil
	case r.Outcome == "":
		return 0, answerBody{}, fmt.Errorf("a user's token was read in the state %q", r.State)
	}

	var cookie struct{ Action, Value string }
	if err := json.Unmarshal(r.Cookie, &cookie); err != nil {
		return 0, answerBody{}, fmt.Errorf("the cookie of a commit: %w", err)
	}
	switch r.Outcome + " " + cookie.Action + " " + r.Reason {
	case "saved keep ":
		return http.StatusOK, answerBody{Session: r.Session}, nil
	case "saved set ":
		return http.StatusCreated, answerBody{Session: r.Session, Token: cookie.Value}, nil
	case "saved clear ":
		return http.StatusNoContent, answerBody{Session: r.Session}, nil
	case "dropped keep ended", "dropped keep replaced":
		return http.StatusNotFound, answerBody{late: r.Reason == "replaced"}, nil
	case "refused keep user_locked":
		return http.StatusForbidden, answerBody{}, nil
	case "refused keep session_limit":
		return http.StatusConflict, answerBody{}, nil
	case "refused keep ended":
		return http.StatusConflict, answerBody{Code: "session_ended"}, nil
	}
	return 0, answerBody{}, fmt.Errorf("a commit was %s for the reason %q, with the cookie's action %q", r.Outcome, r.Reason, cookie.Action)
}
