package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// The reference session has a 13-byte user id, an IPv4 address, a 111-byte user agent and 96 bytes of attributes.
const (
	userFormat          = "user-%08d"
	referenceUserAgent  = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	referenceClient     = `{"ip":"203.0.113.7","userAgent":"` + referenceUserAgent + `"}`
	referenceAttributes = `{"csrf":"8f14e45fceea167a5a36dedd4bea2543","locale":"en-GB","role":"customer","tenant":"acme-1"}`
	sessionsPerUser     = 2
)

// apiCall is a request to Sojourn's API or to the peer. The token and the body may be empty.
type apiCall struct{ route, token, body string }

func (c apiCall) appendTo(buf []byte) []byte {
	buf = append(append(buf, c.route...), " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+stack.APIKey+"\r\n"...)
	if c.token != "" {
		buf = append(append(append(buf, "Session-Token: "...), c.token...), "\r\n"...)
	}
	if c.body != "" {
		buf = append(buf, "Content-Type: application/json\r\nContent-Length: "...)
		buf = append(strconv.AppendInt(buf, int64(len(c.body)), 10), "\r\n"...)
	}
	return append(append(buf, "\r\n"...), c.body...)
}

// apiJob sends n calls over 64 connections.
func apiJob(system *stack.System, n int, call func(i int) apiCall) load.Job {
	request := func(buf []byte, i int) []byte { return call(i).appendTo(buf) }
	return load.Job{Addr: system.Addr, Connections: 64, Count: n, Request: request}
}

// creation returns a job that creates n reference sessions for users from firstUser on, and the tokens that it will fill in.
func creation(system *stack.System, firstUser, n int) (load.Job, []string) {
	const body = `{"userId":"` + userFormat + `","client":` + referenceClient + `,"attributes":` + referenceAttributes + `}`
	job := apiJob(system, n, func(i int) apiCall {
		return apiCall{route: "POST /v1/sessions", body: fmt.Sprintf(body, firstUser+i/sessionsPerUser)}
	})
	tokens := make([]string, n)
	job.Answer = func(i int, answer *fasthttp.Response) error {
		var created struct{ Token string }
		err := errors.Join(load.Success(i, answer), json.Unmarshal(answer.Body(), &created))
		tokens[i] = created.Token
		return err
	}
	return job, tokens
}

// fill creates a store's first n sessions, and returns their tokens.
func fill(ctx context.Context, system *stack.System, n int) ([]string, error) {
	job, tokens := creation(system, 0, n)
	if _, err := job.Run(ctx); err != nil {
		return nil, err
	}
	return tokens, system.AwaitJanitor(ctx)
}
