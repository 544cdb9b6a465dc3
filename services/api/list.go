package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

const (
	maxListItems = 64
	// stragglerWait is how long a list waits for its next result before it answers without the rest.
	stragglerWait = 250 * time.Millisecond
)

var (
	notAList     = invalid(fmt.Sprintf(`the body must be JSON of the form {"items": [...]}, with 1 to %d items`, maxListItems))
	listTooLong  = problem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("a list has at most %d items", maxListItems))
	itemPanicked = problem(http.StatusServiceUnavailable, "store_unavailable", "the API failed on this item; its log says why")
	straggler    = problem(http.StatusServiceUnavailable, "store_unavailable",
		"this item is taking longer than the rest of its list, and may yet take effect; send it again in a list of its own")
)

// itemList serves an operation whose items stand alone: each is decoded, admitted and answered by itself.
type itemList[Item, Result any] struct {
	*Server
	operation string
	decoder   *bodyDecoder
	// classOf names the places of which an item takes one.
	classOf func(*Item) class
	serve   func(context.Context, *Item) (Result, error)
	failed  func(*Problem) Result
}

func itemDecoder[Item any](r *router) *bodyDecoder {
	schemas := r.api.OpenAPI().Components.Schemas
	return newBodyDecoder(schemas, schemas.Schema(reflect.TypeFor[Item](), true, ""), reflect.TypeFor[Item]())
}

// answer returns a result for each item of the request's body.
func (l *itemList[Item, Result]) answer(ctx context.Context) ([]Result, error) {
	var body struct{ Items []json.RawMessage }
	decoder := json.NewDecoder(bytes.NewReader(callOf(ctx).body)) // unlike jsontext, it leaves the judging of each item to decodeItem
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&body); {
	case err != nil || decoder.More() || len(body.Items) == 0:
		return nil, notAList
	case len(body.Items) > maxListItems:
		return nil, listTooLong
	case len(body.Items) == 1:
		return []Result{l.answerItem(ctx, body.Items[0], true)}, nil
	}

	type numbered struct {
		at     int
		result Result
	}
	results, done := make([]Result, len(body.Items)), make(chan numbered, len(body.Items))
	deadline, _ := ctx.Deadline()
	for i, text := range body.Items {
		results[i] = l.failed(straggler)
		go func() {
			// A straggler outlasts the request, so that no change stops between two of its steps.
			ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
			defer cancel()
			done <- numbered{i, l.answerItem(ctx, text, i == 0)}
		}()
	}
	var tooSlow <-chan time.Time // nil until the first result
	for range results {
		select {
		case item := <-done:
			results[item.at], tooSlow = item.result, time.After(stragglerWait)
		case <-tooSlow:
			return results, nil
		}
	}
	return results, nil
}

// answerItem never fails the list. The first item can work in the place that the request itself holds.
func (l *itemList[Item, Result]) answerItem(ctx context.Context, text []byte, first bool) (result Result) {
	defer func() { // net/http recovers from a panic only in the request's own goroutine
		if cause := recover(); cause != nil {
			l.log.Error("an item of a list panicked", "operation", l.operation, "cause", cause, "stack", string(debug.Stack()))
			result = l.failed(itemPanicked)
		}
	}()
	item, refusal := l.decodeItem(text)
	if refusal != nil {
		return l.failed(refusal)
	}
	if kind := l.classOf(item); !first || kind != classOf[l.operation] {
		if !l.capacity.places[kind].take(1) {
			l.metrics.countShed(kind, overloadCauses[tooManyRequests])
			return l.failed(tooManyRequests)
		}
		defer l.capacity.places[kind].release(1)
	}
	result, err := l.serve(ctx, item)
	if err != nil {
		return l.failed(l.problemOf(l.operation, err))
	}
	return result
}

func (l *itemList[Item, Result]) decodeItem(text []byte) (*Item, *Problem) {
	if value := l.decoder.decode(text); value.IsValid() {
		return value.Addr().Interface().(*Item), nil
	}
	text, refusal := cleanJSON(text)
	if refusal != nil {
		return nil, refusal
	}
	if value := l.decoder.decode(text); value.IsValid() {
		return value.Addr().Interface().(*Item), nil
	}
	var generic any
	var faults huma.ValidateResult
	_ = unmarshal(text, &generic) // cleanJSON has found it valid
	huma.Validate(l.decoder.registry, l.decoder.schema, huma.NewPathBuffer([]byte("item"), len("item")), huma.ModeWriteToServer, generic, &faults)
	return nil, humaProblem(http.StatusUnprocessableEntity, "a value has the wrong type or is out of range", faults.Errors...).(*Problem)
}
