package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const (
	maxListItems = 64
	// slowItemTimeout is how long a list waits for its next result before it answers without the rest.
	slowItemTimeout = 250 * time.Millisecond
)

var (
	notAList      = invalid(fmt.Sprintf(`the body must be JSON of the form {"items": [...]}, with 1 to %d items`, maxListItems))
	listTooLong   = problem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("a list has at most %d items", maxListItems))
	itemPanicked  = problem(http.StatusServiceUnavailable, "store_unavailable", "the API failed on this item; its log says why")
	tooSlowResult = failure(problem(http.StatusServiceUnavailable, "store_unavailable",
		"this item is taking longer than the rest of its list, and may yet take effect; send it again in a list of its own"))
)

// listItem is a decoded item of a list.
type listItem interface {
	// check enforces what the item's schema says beyond its types.
	check() *Problem
	class() class
}

// itemList serves an operation whose items stand alone: each is decoded, admitted and answered by itself.
// Every page of an application causes such a request, so huma only documents it.
type itemList[Item listItem] struct {
	*endpoint
	serve func(context.Context, session.Caller, *Item) (any, error)
}

// registerList adds a list operation to the mux and to the spec. Request and Response are the types of its bodies.
func registerList[Request, Response any, Item listItem](r *router, o operation, serve func(context.Context, session.Caller, *Item) (any, error)) {
	list := &itemList[Item]{serve: serve}
	route := document[struct{ Body Request }, output[Response]](r, o, nil)
	list.endpoint = r.mount(o, route, list.answer)
}

func (l *itemList[Item]) answer(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	items, refusal := splitList(c.body)
	if refusal != nil {
		return l.refuse(w, r, refusal)
	}
	var results [][]byte
	if len(items) == 1 {
		results = [][]byte{l.answerItem(ctx, c.caller.Caller, items[0], true)}
	} else {
		results = l.answerInParallel(ctx, c.caller.Caller, items)
	}
	w.Header().Set("Content-Type", jsonType)
	return reply{http.StatusOK, slices.Concat([]byte(`{"results":[`), bytes.Join(results, []byte(",")), []byte("]}\n"))}
}

// Splitting a list overlooks faults within an item, so that the item fails alone.
var splitOptions = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func splitList(body []byte) ([]jsontext.Value, *Problem) {
	var list struct {
		Items []jsontext.Value `json:"items"`
	}
	switch err := json.Unmarshal(body, &list, splitOptions); {
	case err != nil || len(list.Items) == 0:
		return nil, notAList
	case len(list.Items) > maxListItems:
		return nil, listTooLong
	}
	return list.Items, nil
}

// answerInParallel runs the items side by side, so that their commands share round trips to Redis.
func (l *itemList[Item]) answerInParallel(ctx context.Context, caller session.Caller, items []jsontext.Value) [][]byte {
	type numbered struct {
		index  int
		result []byte
	}
	results, done := make([][]byte, len(items)), make(chan numbered, len(items))
	// A slow item outlasts the request, so that no change stops between two of its steps.
	ctx, cancel := withoutCancel(ctx)
	for i, text := range items {
		results[i] = tooSlowResult
		go func() { done <- numbered{i, l.answerItem(ctx, caller, text, i == 0)} }()
	}

	first := <-done
	results[first.index] = first.result
	timeout := time.NewTimer(slowItemTimeout)
	defer timeout.Stop()
	for range len(items) - 1 {
		select {
		case item := <-done:
			results[item.index] = item.result
			timeout.Reset(slowItemTimeout)
		case <-timeout.C:
			return results // the deadline ends ctx
		}
	}
	cancel()
	return results
}

// answerItem returns an item's result as JSON, and never fails the list. The first item can use the slot that the request itself holds.
func (l *itemList[Item]) answerItem(ctx context.Context, caller session.Caller, text jsontext.Value, isFirst bool) (result []byte) {
	defer func() { // net/http recovers from a panic only in the request's own goroutine
		if cause := recover(); cause != nil {
			l.log.Error("an item of a list panicked", "operation", l.operation, "cause", cause, "stack", string(debug.Stack()))
			result = failure(itemPanicked)
		}
	}()
	item, refusal := decodeItem[Item](text)
	if refusal != nil {
		return failure(refusal)
	}
	if kind := (*item).class(); !isFirst || kind != l.class {
		slots := l.limits.ofClass[kind]
		if !slots.acquire() {
			l.metrics.countShed(kind, overloadCauses[tooManyRequests])
			return failure(tooManyRequests)
		}
		defer slots.release()
	}
	served, err := l.serve(ctx, caller, item)
	if err == nil {
		result, err = wire.Marshal(served)
	}
	if err != nil {
		return failure(l.problemOf(l.operation, err))
	}
	return result
}

// failure returns the result of an item that has failed.
func failure(p *Problem) []byte {
	text, _ := wire.Marshal(map[string]*Problem{"error": p}) // it holds no attributes
	return text
}
