package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

var itemOptions = json.RejectUnknownMembers(true)

// decodeItem returns one item of a list, if its schema allows it.
func decodeItem[Item listItem](text jsontext.Value) (*Item, *Problem) {
	if text.Kind() != '{' {
		return nil, invalid("item: expected object")
	}
	item := new(Item)
	if json.Unmarshal(text, item, itemOptions) != nil {
		repaired, refusal := cleanJSON(text)
		if refusal != nil {
			return nil, refusal
		}
		item = new(Item)
		if err := json.Unmarshal(repaired, item, itemOptions); err != nil {
			return nil, decodingProblem(err)
		}
	}
	return item, (*item).check()
}

// decodingProblem does not use the decoder's message, which can quote a value.
func decodingProblem(err error) *Problem {
	field := "item"
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		field = mention(field + strings.ReplaceAll(string(semantic.JSONPointer), "/", "."))
	}
	if errors.Is(err, json.ErrUnknownName) {
		return invalid(field + ": unexpected property")
	}
	return invalid(field + ": the value has the wrong type or is out of range")
}

// The checks below repeat the tags in browser_types.go. TestItemsAreCheckedAsTheirSchemasSay keeps the two alike.

func (in BrowserCookies) check() *Problem { return checkLength("namespace", in.Namespace, 0, 255) }

func (item commitItemRequest) check() *Problem {
	switch {
	case item.IfVersion != nil && (*item.IfVersion < 1 || *item.IfVersion >= 1<<32):
		return invalid("item.ifVersion: expected a number from 1 to 4294967295")
	case len(item.AuthMethods) > session.MaxAuthMethods:
		return invalid(fmt.Sprintf("item.authMethods: expected at most %d", session.MaxAuthMethods))
	}
	return cmp.Or(
		checkEnum("intent", item.Intent, "save", "login", "renew", "logout"),
		checkLength("nonce", item.Nonce, 22, 255),
		item.BrowserCookies.check(),
		checkLength("label", item.Label, 0, 255),
		checkEnum("eventAttributes", cmp.Or(item.EventAttributes, "none"), "none", "final", "all"),
		checkLength("upstream.issuer", item.Upstream.Issuer, 0, 1024),
		checkLength("upstream.subject", item.Upstream.Subject, 0, 1024),
		checkLength("upstream.sid", item.Upstream.SID, 0, 1024),
	)
}

func (item watchItemRequest) check() *Problem {
	if _, ok := session.ParseID(item.SessionID); !ok {
		return invalid("item.sessionId is not a session's id")
	}
	return nil
}

func checkLength(field, value string, least, most int) *Problem {
	if length := utf8.RuneCountInString(value); length < least || length > most {
		return invalid(fmt.Sprintf("item.%s: expected %d to %d characters", field, least, most))
	}
	return nil
}

func checkEnum(field, value string, allowed ...string) *Problem {
	if !slices.Contains(allowed, value) {
		return invalid("item." + field + ": expected one of " + strings.Join(allowed, ", "))
	}
	return nil
}
