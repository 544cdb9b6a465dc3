package core

import (
	"crypto/rand"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const readPath, commitPath, watchPath = "/v1/browser/read", "/v1/browser/commit", "/v1/browser/watch"

// view is a read's result, or the part of a commit's that says what the request sees afterwards.
type view struct {
	State, Visit      string
	Shared, Displaced bool
	Session           *harness.Session
	Error             *struct {
		Status       int
		Code, Detail string
	}
}

type committed struct {
	view
	Outcome, Reason string
	Omitted         []string
	Cookie          struct {
		Action, Value string
		MaxAge        int
	}
}

// summary is the outcome, its reason and the cookie's action.
func (c committed) summary() []string { return []string{c.Outcome, c.Reason, c.Cookie.Action} }

func listOf(items ...any) object { return object{"items": items} }

// intent returns a commit with a nonce of its own.
func intent(name string, fields object) object {
	item := object{"intent": name, "nonce": rand.Text()}
	maps.Copy(item, fields)
	return item
}

// adapter speaks the browser's protocol for one application.
type adapter struct {
	t         *testing.T
	api       harness.Client
	namespace string
	shared    bool
}

func shop(t *testing.T, api harness.API) adapter {
	return adapter{t: t, api: api.Client, namespace: "shop"}
}

func only[T any](a adapter, path string, item object) T {
	a.t.Helper()
	item["namespace"], item["sharedLogin"] = a.namespace, a.shared
	results := harness.Decode[struct{ Results []T }](a.api.Post(path, listOf(item)), 200).Results
	require.Len(a.t, results, 1)
	return results[0]
}

func (a adapter) read(cookies ...string) view {
	a.t.Helper()
	result := only[view](a, readPath, object{"cookies": cookies})
	require.Nil(a.t, result.Error)
	return result
}

// commit sends an item for a request that has read already.
func (a adapter) commit(read view, item object) committed {
	a.t.Helper()
	item["visit"] = read.Visit
	result := only[committed](a, commitPath, item)
	require.Nil(a.t, result.Error)
	return result
}

// grant requires a commit that sets the cookie, and returns that.
func (a adapter) grant(read view, item object) string {
	a.t.Helper()
	result := a.commit(read, item)
	require.Equal(a.t, []string{"saved", "", "set"}, result.summary())
	return result.Cookie.Value
}

var theCart = attributes{"shop:cart": "[1]"}

func (a adapter) visitor() string {
	a.t.Helper()
	return a.grant(view{}, intent("save", object{"set": object{"shop:cart": []int{1}}}))
}

func (a adapter) login(cookies ...string) string {
	a.t.Helper()
	return a.grant(a.read(cookies...), intent("login", alice))
}
